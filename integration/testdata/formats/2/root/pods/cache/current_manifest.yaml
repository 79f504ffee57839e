#dsfarm-values {"labels":{"az":"b"}}
id: cache
requires:
  - api
config:
  size: large
secrets:
  password:
    consul: secrets/cache
files:
  cache.conf: "${{ config.size }} ${{ node.labels.az }} ${{ secrets.password }}"
launchables:
  main:
    launchable_type: exec
    command:
      - sleep
      - "600"
    env:
      CONF: "${{ files.cache.conf }}"
services:
  - name: cache
    port: 6379
