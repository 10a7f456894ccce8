"""Saying why a connection failed."""

import os
import socket
import ssl


class ProxyFailed(OSError):
    """Its message names no password."""


def describe(error: BaseException) -> str:
    """In plain words. A library's own text can hold headers, or a proxy's password."""
    match error:
        case ProxyFailed():
            return str(error)
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted: {error.verify_message}"
        case ssl.SSLError() | socket.gaierror():
            return str(error.strerror)
        case TimeoutError():
            return "it did not answer in time"
        case OSError() if error.errno:
            return os.strerror(error.errno).lower()
    return "the connection was lost"


def describe_aiohttp(error: BaseException) -> str:
    """The same, for a caller that uses aiohttp."""
    import aiohttp

    match error:
        case aiohttp.ClientConnectorCertificateError():
            return describe(error.certificate_error)
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return f"the proxy at {error.host}:{error.port} did not answer"
        case aiohttp.ClientConnectorError():
            return describe(error.os_error)
        case aiohttp.InvalidURL():
            return "its URL is not valid"
    return describe(error)
