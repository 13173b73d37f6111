"""Opens a connection every 100 ms, and keeps one open beside them. Prints a word for each outcome.

Usage: client.py ADDRESS PORT
"""

import socket
import sys
import threading
import time

server = (sys.argv[1], int(sys.argv[2]))


def echo(connection):
    connection.sendall(b"x")
    if connection.recv(1) != b"x":
        raise OSError("closed")


def say(word):
    sys.stdout.write(word + "\n")
    sys.stdout.flush()


def open_one():
    try:
        with socket.create_connection(server, timeout=3) as connection:
            echo(connection)
        say("opened")
    except OSError:
        say("lost")


def hold():
    while True:
        is_open = False
        try:
            with socket.create_connection(server, timeout=10) as connection:
                while True:
                    echo(connection)
                    is_open = True
                    say("echoed")
                    time.sleep(0.5)
        except OSError:
            if is_open:
                say("ended")
            time.sleep(0.5)


threading.Thread(target=hold).start()
while True:
    threading.Thread(target=open_one).start()
    time.sleep(0.1)
