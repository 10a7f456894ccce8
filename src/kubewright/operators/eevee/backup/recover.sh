#!/bin/sh
exec /opt/kubewright/bin/python -P -m kubewright.operators.eevee.backup recover
