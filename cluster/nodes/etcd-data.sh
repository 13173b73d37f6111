#!/bin/sh
# Works on etcd through the JSON form of its v3 API, with the first member that answers.
# Usage: etcd-data.sh 'ENDPOINT...' CA CERT KEY create NAME VALUE    writes NAME if it is absent, and prints its value
#        etcd-data.sh 'ENDPOINT...' CA CERT KEY delete PREFIX TEXT...   deletes the keys whose values hold a TEXT
#        etcd-data.sh 'ENDPOINT...' CA CERT KEY transact JSON          runs a transaction, and prints the answer
set -euf
endpoints=$1 ca=$2 cert=$3 key=$4 verb=$5 name=$6
shift 6

encode() { printf %s "$1" | base64 | tr -d '\n'; }
field() { sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p"; }

post() {
  path=$1 body=$2 refusals=
  set -- --silent --show-error --fail --globoff --noproxy '*' --max-time 10 --data "$body"
  [ -z "$ca" ] || set -- "$@" --cacert "$ca" --cert "$cert" --key "$key"
  for endpoint in $endpoints; do
    answer=$(curl "$@" "$endpoint/v3/kv/$path" 2>&1) && printf %s "$answer" | tr -d '\n' && return
    refusals=$(printf '%s\n%s: %s' "$refusals" "$endpoint" "$answer" | head -c 3000)
  done
  echo "no member of etcd answers:$refusals" >&2
  exit 1
}

case $verb in
  create)
    id=$(encode "$name")
    absent="{\"key\":\"$id\",\"target\":\"CREATE\",\"create_revision\":\"0\"}"
    post txn "{\"compare\":[$absent],\"success\":[{\"request_put\":{\"key\":\"$id\",\"value\":\"$(encode "$1")\"}}]}" >/dev/null
    found=$(post range "{\"key\":\"$id\"}")
    printf '%s\n' "$found" | field value | base64 -d
    ;;
  delete)
    # A prefix ends in a slash, and 0 is the character after that.
    found=$(post range "{\"key\":\"$(encode "$name")\",\"range_end\":\"$(encode "${name%/}0")\"}")
    deleted=0
    for entry in $(printf %s "$found" | tr -d ' ' | tr '{' '\n' | grep '"value"'); do
      echo "$entry" | field value | base64 -d | grep -qF -- "$(printf '%s\n' "$@")" || continue
      post deleterange "{\"key\":\"$(echo "$entry" | field key)\"}" >/dev/null
      deleted=$((deleted + 1))
    done
    echo "$deleted"
    ;;
  transact) post txn "$name" ;;
  *) exit 2 ;;
esac
