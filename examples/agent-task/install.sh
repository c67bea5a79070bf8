# Stands in for installing a real agent and the project's dependencies.
set -e
mkdir -p /opt/agent
cat >/opt/agent/run <<'AGENT'
#!/bin/sh
echo "working on: $1"
echo "- $1" >>NOTES.md
AGENT
chmod +x /opt/agent/run
hostname >/opt/agent/installed-by
