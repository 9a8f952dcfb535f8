"""Fails any look-up of, or connection to, another machine, before it is made."""

import socket

_OURS = ("127.0.0.1", "localhost", "::1")


class LeftTheMachine(BaseException):
    """Not an Exception, so that no client takes it for an outage."""


def _require_ours(host):
    if host not in _OURS:
        raise LeftTheMachine(host)


def install(set_attribute=setattr):
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def guarded_look_up(host, *rest, **options):
        _require_ours(host)
        return look_up(host, *rest, **options)

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            _require_ours(address[0])
        return connect(self, address)

    set_attribute(socket, "getaddrinfo", guarded_look_up)
    set_attribute(socket.socket, "connect", guarded_connect)
