"""TLS for a server on loopback."""

import ssl


def loopback_certificate() -> tuple[ssl.SSLContext, str]:
    """A server's context, and the certificate in PEM that vouches for it, whose key is not kept."""
    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, authority.cert_pem.bytes().decode()
