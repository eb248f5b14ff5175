id: item.put
version: 1.0.0
description: Puts an item.
inputs:
  name: {type: string}
triggers:
  - put {name}
steps:
  - id: put
    action: {effectType: connector.http.call, destination: "api://items", tool: put, args: {name: "${inputs.name}"}}
