# Reloaded when it changes. See /usr/share/doc/writ/docs/running/configuration.md.
# Everyone can read this file. Keep secrets in /etc/writ/environment, and refer to them by name.
policy:
  rules: [] # a write that no rule matches waits for a person
