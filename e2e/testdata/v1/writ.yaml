# The stored records were made under this file, and their grants hold only while its connectors and servers stay as they are.
# Every span is a hundred years, so that nothing lapses.
skills: skills
discovery: {allow: [127.0.0.1/32], allow_plain_http: true}
notify:
  hook: {kind: webhook, url: "http://127.0.0.1:14817/hook", secret: "${HOOK_SECRET}"}
policy:
  rules:
    - {name: all, when: "true", effect: allow}
    - {name: undo, when: 'tool.endsWith(".undo")', effect: require_approval, expires: 876000h}
    - name: review
      when: '!readOnly && args.?name.orValue(args.?path.orValue("")).matches("-(held|approved|granted|rejected)$")'
      effect: require_approval
      expires: 876000h
    - name: two-signatures
      when: '!readOnly && args.?name.orValue("").endsWith("-signed")'
      effect: require_approval
      approvals: 2
      approvers: {groups: [reviewers]}
      signed: true
      expires: 876000h
    - {name: never, when: 'args.?name.orValue("").endsWith("-denied")', effect: deny}
    - {name: cap, when: 'args.?name.orValue("").endsWith("-capped")', over: {max: 2, per: 876000h}, effect: deny}
connectors:
  items:
    kind: http
    url: http://127.0.0.1:14817
    headers: {Authorization: "Bearer ${TARGET_TOKEN}"}
    escalate_after: 876000h
    operations:
      put:
        method: PUT
        path: /items/{args.name}
        lookup: {path: "/items/{args.name}"}
        undo: {method: DELETE, path: "/items/{result.name}"}
      send:
        method: POST
        path: /items/{args.name}
servers:
  hosted:
    url: http://127.0.0.1:14817/mcp
    headers: {Authorization: "Bearer ${TARGET_TOKEN}"}
    escalate_after: 876000h
    recipes: &recipes
      put:
        lookup: {tool: get, args: '{"name": args.name}', applied: 'result.content[0].text == "present"'}
        undo: {tool: remove, args: '{"name": args.name}'}
  wrapped: {escalate_after: 876000h, recipes: *recipes}
  wrappedurl: {escalate_after: 876000h, recipes: *recipes}
