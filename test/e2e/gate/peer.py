"""Both ends of the test's traffic. BusyBox has no UDP server, and cannot forbid fragments.

peer.py serve NAME PORT                   answers with its name and the client's address
peer.py ask KIND ADDRESS PORT [TIMES]     prints each answer, or "lost"
"""
import _thread
import socket
import sys
import time

# Linux's numbers. PROBE forbids fragments and ignores a path MTU that an earlier fault has taught the pod.
IP_MTU_DISCOVER, IP_PMTUDISC_PROBE = 10, 3
HEADER_BYTES = 28
TIMEOUT = 1
HOLD = 3


def serve(name, port):
    def datagrams():
        while True:
            _, client = udp.recvfrom(65535)
            udp.sendto(f"{name} {client[0]}".encode(), client)

    def answer(connection, client):
        with connection:
            kind = connection.recv(16)
            for _ in range(HOLD * 5 if kind in (b"idle", b"busy") else 0):
                time.sleep(0.2)
                if kind == b"busy":
                    connection.sendall(b" ")
            connection.sendall(f"{name} {client[0]}".encode())

    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("", port))
    _thread.start_new_thread(datagrams, ())
    tcp = socket.create_server(("", port))
    while True:
        _thread.start_new_thread(answer, tcp.accept())


def own_mtu():
    import fcntl
    import struct

    SIOCGIFMTU = 0x8921
    with socket.socket() as any_socket:
        return struct.unpack_from("i", fcntl.ioctl(any_socket, SIOCGIFMTU, struct.pack("40s", b"eth0")), 16)[0]


def ask(kind, server):
    is_datagram = kind in ("udp", "full-size")
    request = bytes(own_mtu() - HEADER_BYTES) if kind == "full-size" else kind.encode()
    with socket.socket(type=socket.SOCK_DGRAM if is_datagram else socket.SOCK_STREAM) as client:
        if is_datagram:
            client.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE)
        client.settimeout(TIMEOUT)
        try:
            client.connect(server)
            client.send(request)
            if kind == "idle":
                client.settimeout(HOLD + TIMEOUT)
            answer = client.recv(100) if is_datagram else client.makefile("rb").read()
            return answer.decode().strip() or "lost"
        except OSError:
            return "lost"


if sys.argv[1] == "serve":
    serve(sys.argv[2], int(sys.argv[3]))
else:
    for _ in range(int(sys.argv[5]) if len(sys.argv) > 5 else 1):
        result = ask(sys.argv[2], (sys.argv[3], int(sys.argv[4])))
        print(result)
        if result == "lost":
            break
