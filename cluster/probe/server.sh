#!/bin/sh
# The main process of a probe pod. On each port it tells a client who has answered whom, and echoes what it is sent.
# Usage: server.sh FOLDER NAME PORT...
set -eu
folder=$1 first=$3
export NAME="$2"
shift 3
mkdir -p "$folder/cgi-bin"
cat >"$folder/cgi-bin/who" <<'CGI'
#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n%s ' "$NAME $PORT $REMOTE_ADDR"
CGI
cat >"$folder/cgi-bin/echo" <<'CGI'
#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n'
exec cat
CGI
chmod +x "$folder"/cgi-bin/*
for port; do PORT=$port httpd -p "$port" -h "$folder"; done
export PORT="$first"
exec httpd -f -p "$first" -h "$folder"
