"""JUnit XML, which CI systems show."""

from collections import Counter
from xml.etree.ElementTree import Element, indent, tostring

from kubewright.model.values.text import printable

_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_text(root: Element) -> str:
    """It gives `testsuites`, and each suite in it, their counts."""
    for holder in (root, *root):
        tags = Counter(each.tag for each in holder.iter())
        holder.attrib |= {attribute: str(tags[tag]) for attribute, tag in _COUNTED.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def in_xml(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)
