"""Saying why a connection failed."""

import os

import aiohttp


def describe(error: BaseException) -> str:
    """In plain words. aiohttp's own text can hold headers, or a proxy's password."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "")
            return f"its certificate is not trusted: {why}"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return f"the proxy at {error.host}:{error.port} did not answer"
        case aiohttp.ClientSSLError() | aiohttp.ClientConnectorDNSError():
            return str(error.os_error.strerror)
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientConnectorError() if error.errno:
            return os.strerror(error.errno).lower()
        case aiohttp.InvalidURL():
            return "its URL is not valid"
    return "the connection was lost"
