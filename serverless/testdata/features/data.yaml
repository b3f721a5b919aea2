- feature: State data filters
  name: one that selects nothing leaves the data
  main:
    states:
      - {name: S, type: operation, actions: [functionRef: Show], stateDataFilter: {input: "${ .order }", output: "${ .absent }"}, transition: T}
      - {name: T, type: inject, data: {}, stateDataFilter: {output: "${ .items[] }"}, end: true}
  inputs: ['{"order": {"items": [1, 2]}, "other": 1}']
  want: |
    0s Show {"items":[1,2]}
    0s main gives [1,2]

- feature: Action data filters
  main:
    states:
      - name: S
        type: operation
        actions:
          - {functionRef: Show, actionDataFilter: {fromStateData: .in}}
          - {functionRef: {refName: Show, arguments: {x: "${ .x }", text: plain, list: ["${ .x }"]}}, actionDataFilter: {fromStateData: .in}}
          - {functionRef: {refName: A, arguments: {give: {a: 1, b: 2}}}, actionDataFilter: {results: .b, toStateData: .new.place}}
          - {functionRef: {refName: B, arguments: {give: {lost: 1}}}, actionDataFilter: {useResults: false}}
        end: true
  inputs: ['{"in": {"x": 1}}']
  want: |
    0s Show {"x":1}
    0s Show {"list":[1],"text":"plain","x":1}
    0s A
    0s B
    0s main gives {"in":{"x":1},"new":{"place":2}}

- feature: Merging
  name: of the same types
  main:
    states: [{name: S, type: operation, actions: [functionRef: {refName: A, arguments: {give: {o: {y: 2}, list: [2, 3], n: 2}}}], end: true}]
  inputs: ['{"o": {"x": 1, "y": 1}, "list": [1, 1, 2], "n": 1}']
  want: |
    0s A
    0s main gives {"list":[1,1,2,3],"n":2,"o":{"x":1,"y":2}}
- feature: Merging
  name: of different types
  main:
    states:
      - name: S
        type: operation
        actions:
          - functionRef: {refName: A, arguments: {give: text}}
          - {functionRef: {refName: B, arguments: {give: {total: 7}}}, actionDataFilter: {results: .total}}
          - {functionRef: {refName: C, arguments: {give: 1}}, actionDataFilter: {toStateData: .list}}
        end: true
  inputs: ['{"list": [1]}']
  want: |
    0s A
    0s B
    0s C
    0s main gives {"list":[1,1],"response":"text","total":7}

- feature: Expressions
  name: now is the workflow's time
  main:
    states: [{name: S, type: sleep, duration: PT1H, stateDataFilter: {output: now | todate}, end: true}]
  want: 1h0m0s main gives "2000-01-01T01:00:00Z"
- feature: Expressions
  name: one that never ends
  main:
    states: [{name: S, type: inject, data: {}, stateDataFilter: {output: until(false; .)}, end: true}]
  want: |
    0s main errored: state "S": main.yaml:10: until(false; .): the expression is past the limit of 5,000,000 operations: it may never end (expression)
- feature: Expressions
  name: the environment
  main:
    states: [{name: S, type: inject, data: {}, stateDataFilter: {output: $ENV.HOME}, end: true}]
  refused: the environment cannot be read
- feature: "`expressionLang`"
  main: {expressionLang: jsonpath, states: [{name: S, type: inject, data: {}, end: true}]}
  refused: the expression language "jsonpath" is not supported

- feature: "`constants`, `$CONST`, `$WORKFLOW`"
  main:
    version: "1.10"
    constants: {limit: 5}
    states: [{name: S, type: inject, data: {}, stateDataFilter: {output: "[$CONST.limit, $WORKFLOW.id, $WORKFLOW.version, $WORKFLOW.instanceId]"}, end: true}]
  want: 0s main gives [5,"main","1.10","1"]

- feature: "`secrets`, `$SECRETS`"
  name: a function gets one, and cannot hand it back
  main:
    secrets: [key]
    states:
      - name: S
        type: operation
        actions:
          - functionRef: {refName: Show, arguments: {key: "${ $SECRETS.key }"}}
          - functionRef: {refName: A, arguments: {give: {echo: "${ \"is \" + $SECRETS.key }"}}}
        end: true
  want: |
    0s Show {"key":"value-of-key"}
    0s A
    0s main gives {"echo":"[secret]"}
- feature: "`secrets`, `$SECRETS`"
  name: in a filter
  main:
    secrets: [key]
    states: [{name: S, type: inject, data: {}, stateDataFilter: {output: $SECRETS.key}, end: true}]
  refused: here it would reach the history

- feature: "`dataInputSchema`"
  main:
    dataInputSchema: {schema: {type: object, required: [n]}}
    states: [{name: S, type: inject, data: {}, end: true}]
  inputs: ['{"n": 1}', '{}', '{"$serverless": {"triggered": true}, "data": {"unchecked": 1}}']
  want: |
    0s main gives {"n":1}
    0s main errored: the input does not fit the dataInputSchema: at '': missing property 'n'
    0s main errored: the input does not fit the dataInputSchema: at '': missing property 'n'
- feature: "`dataInputSchema`"
  name: advisory
  main:
    dataInputSchema: {schema: {required: [n]}, failOnValidationErrors: false}
    states: [{name: S, type: inject, data: {}, end: true}]
  want: 0s main gives {}

- feature: "`expression` functions"
  main:
    functions:
      - {name: double, type: expression, operation: .n * 2}
      - {name: isLarge, type: expression, operation: "${ .n > 5 }"}
    states:
      - {name: Double, type: operation, actions: [{functionRef: double, actionDataFilter: {toStateData: .n}}], transition: Check}
      - {name: Check, type: switch, dataConditions: [{condition: "${ fn:isLarge }", end: true}], defaultCondition: {transition: Double}}
  inputs: ['{"n": 1}']
  want: 0s main gives {"n":8}

- feature: "`custom` functions"
  main:
    functions:
      - {name: A, type: custom, operation: "test://a"}
      - {name: B, type: graphql, operation: "TEST://b"}
      - {name: print, type: custom, operation: sysout}
    states: [{name: S, type: operation, actions: [functionRef: A, functionRef: B, functionRef: {refName: print, arguments: {message: hello}}], end: true}]
  want: |
    0s A
    0s B
    0s printed hello
    0s main gives {}

- feature: &others "`asyncapi`, `rpc`, `graphql`, `odata` functions"
  name: asyncapi
  main: {functions: [{name: A, type: asyncapi, operation: "a.yaml#b"}], states: [{name: S, type: inject, data: {}, end: true}]}
  refused: unsupported type "asyncapi"
- {feature: *others, name: rpc, main: {functions: [{name: A, type: rpc, operation: "a.proto#b#c"}], states: []}, refused: unsupported type "rpc"}
- {feature: *others, name: graphql, main: {functions: [{name: A, type: graphql, operation: "a#query#c"}], states: []}, refused: unsupported type "graphql"}
- {feature: *others, name: odata, main: {functions: [{name: A, type: odata, operation: "a#b"}], states: []}, refused: unsupported type "odata"}
- feature: "`auth` with `oauth2`"
  main: {auth: [{name: login, scheme: oauth2, properties: {grantType: password, clientId: a, username: b}}], states: []}
  refused: the OAuth2 grantType "password" is not supported

- feature: "`metadata`, `annotations`, `description`, other top-level keys"
  main:
    description: text
    annotations: [a]
    metadata: {team: b}
    ownKey: 1
    states: [{name: S, type: inject, metadata: {a: b}, data: {}, end: true}]
  want: 0s main gives {}
- feature: Extensions
  main: {extensions: [{extensionId: ratelimiting, resource: limits.yaml}], states: [{name: S, type: inject, data: {}, end: true}]}
  warns: ['the extension "ratelimiting" is not known']
  want: 0s main gives {}
