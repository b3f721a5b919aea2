- feature: Expressions without `${ }`
  name: in events, their attributes and continueAs
  main:
    events:
      - {name: Out, type: out, kind: produced}
      - {name: In, type: in, correlation: [{contextAttributeName: order, contextAttributeValue: '"no-\(.n)"'}]}
    states:
      - name: S
        type: operation
        actions:
          - eventRef: {triggerEventRef: Out, resultEventRef: In, data: {next: (.n + 1), site: example.com}, contextAttributes: {order: '"no-\(.n)"'}}
        end: {continueAs: {workflowId: next, data: {list: ["[.n]", length]}}}
  beside:
    next: {states: [{name: S, type: inject, data: {}, end: true}]}
  inputs: ['{"n": 1}']
  then: [{at: 1s, event: in, attributes: {order: no-1}, data: "{}"}]
  want: |
    0s produced out from /saga/main map[order:no-1] {"next":2,"site":"example.com"}
    1s next gives {"list":[[1],"length"]}
- feature: Expressions without `${ }`
  name: a key is never one
  main:
    states: [{name: S, type: operation, actions: [functionRef: {refName: Show, arguments: {"${ .k }": 1}}], end: true}]
  warns: ['the key "${ .k }" is used as text']
  want: |
    0s Show {"${ .k }":1}
    0s main gives {}
- feature: Expressions
  name: the name of a time zone
  main:
    states: [{name: S, type: inject, data: {at: 2001-01-01 12:00 JST}, stateDataFilter: {output: '.at | strptime("%F %R %Z") | todate'}, end: true}]
  want: 0s main gives "2001-01-01T03:00:00Z"
- feature: "`now()`"
  main:
    functions: [{name: Age, type: expression, operation: "now( ) - .since"}, {name: Show, operation: "test://Show"}]
    states:
      - {name: S, type: inject, data: {}, stateDataFilter: {output: "{since: now()}"}, transition: Wait}
      - {name: Wait, type: sleep, duration: PT5S, transition: T}
      - name: T
        type: operation
        actions: [functionRef: {refName: Show, arguments: [now() - .since, "fn:Age", "${ [now() - now(), \"now()\"] }", now()]}]
        stateDataFilter: {output: "{}"}
        end: true
  want: |
    5s Show [5,5,[0,"now()"],"now()"]
    5s main gives {}
- feature: "`now()`"
  name: a field of that name is no function
  main:
    states: [{name: S, type: inject, data: {}, stateDataFilter: {output: ".now()"}, end: true}]
  refused: invalid jq

- feature: "`$SECRET`"
  main:
    constants: {big: 9007199254740993}
    states:
      - name: S
        type: operation
        actions:
          - functionRef: {refName: Show, arguments: [$SECRET.key, $SECRET.a.b, '"is " + $SECRET."a.b"', $CONST.big]}
          - functionRef: {refName: A, arguments: {give: {echo: $SECRET.key}}}
        end: true
  want: |
    0s Show ["value-of-key","value-of-a.b","is value-of-a.b",9007199254740993]
    0s A
    0s main gives {"echo":"[secret]"}
- feature: "`$SECRET`"
  name: in an expression function
  main:
    functions: [{name: F, type: expression, operation: "{key: $SECRET.key}"}]
    states: [{name: S, type: operation, actions: [functionRef: F], end: true}]
  refused: here it would reach the history
- feature: "`$SECRET`"
  name: in an event
  main:
    events: [{name: Out, type: out, kind: produced}]
    states: [{name: S, type: inject, data: {}, end: {produceEvents: [{eventRef: Out, data: {key: $SECRET.key}}]}}]
  refused: here it would reach the history

- feature: "`$WORKFLOW.prevActionResult`"
  name: is the filtered result of the last action that ran
  main:
    states:
      - name: S
        type: operation
        actions:
          - {functionRef: {refName: A, arguments: {give: {n: 7}}}, actionDataFilter: {useResults: false}}
          - {functionRef: B, condition: $WORKFLOW.prevActionResult.n > 7}
          - {functionRef: {refName: C, arguments: {give: {m: $WORKFLOW.prevActionResult.n + 1}}}, actionDataFilter: {results: .m}}
          - functionRef: {refName: Show, arguments: [$WORKFLOW.prevActionResult, $SECRET.key]}
        end: true
  want: |
    0s A
    0s C
    0s Show [8,"value-of-key"]
    0s main gives {"m":8}
- feature: "`$WORKFLOW.prevActionResult`"
  name: each iteration has its own
  main:
    functions: [{name: A, operation: "test://it"}, {name: Half, type: expression, operation: $WORKFLOW.prevActionResult / 2}]
    states:
      - name: S
        type: foreach
        inputCollection: "[4, 2]"
        outputCollection: .out
        actions: [{functionRef: {refName: A, arguments: {sleep: $item, give: $item * 10}}, sleep: {after: PT5S}}, functionRef: Half]
        end: true
  want: |
    2s A
    4s A
    9s main gives {"out":[20,10]}
- feature: "`$WORKFLOW.prevActionResult`"
  name: parallel actions have none
  main:
    functions: [{name: One, type: expression, operation: "1"}, {name: Half, type: expression, operation: $WORKFLOW.prevActionResult / 2}]
    states: [{name: S, type: operation, actionMode: parallel, actions: [functionRef: One, functionRef: Half], end: true}]
  refused: the function "Half" cannot be called here

- feature: ForEach state
  name: the item is a variable in all of an action's expressions
  main:
    functions: [{name: Show, operation: "test://it"}, {name: Square, type: expression, operation: $side * $side}]
    events: [{name: Out, type: out, kind: produced}]
    states:
      - name: S
        type: foreach
        mode: sequential
        inputCollection: .sides
        iterationParam: side
        outputCollection: .out
        actions:
          - {functionRef: Square, condition: $side < 9, actionDataFilter: {results: "[., $side]", toStateData: '.["of \($side)"]'}}
          - {functionRef: {refName: Show, arguments: [$side, $SECRET.key]}, actionDataFilter: {fromStateData: "{}"}}
          - {eventRef: {triggerEventRef: Out, data: {area: fn:Square}}, condition: $side < 9}
        stateDataFilter: {output: .out}
        end: true
  inputs: ['{"sides": [3, 9007199254740993]}']
  want: |
    0s Show [3,"value-of-key"]
    0s produced out from /saga/main map[] {"area":9}
    0s Show [9007199254740993,"value-of-key"]
    0s main gives [{"of 3":[9,3]},null]
- feature: ForEach state
  name: a function that reads the item is called outside it
  main:
    functions: [{name: Square, type: expression, operation: $side * $side}]
    states:
      - {name: S, type: foreach, inputCollection: .sides, iterationParam: side, actions: [functionRef: Square], transition: T}
      - {name: T, type: foreach, inputCollection: .sides, actions: [functionRef: Square], end: true}
  refused: the function "Square" reads $side, so only a foreach with the iterationParam "side" can call it
- feature: ForEach state
  name: the item is read after the iterations
  main:
    states: [{name: S, type: foreach, inputCollection: .l, actions: [functionRef: A], stateDataFilter: {output: $item}, end: true}]
  refused: "variable not defined: $item"
- feature: ForEach state
  name: a subflow sees the state's data, and a function or an event gets only the iteration's
  main:
    events: [{name: Out, type: out, kind: produced}]
    states:
      - name: S
        type: foreach
        inputCollection: .items
        outputCollection: .out
        actions: [subFlowRef: whole, functionRef: Show, eventRef: {triggerEventRef: Out}, subFlowRef: shaped]
        stateDataFilter: {output: .out}
        end: true
  beside:
    whole: {states: [{name: S, type: inject, data: {}, stateDataFilter: {output: .total = .item * .rate}, end: true}]}
    shaped: {states: [{name: S, type: inject, data: {}, stateDataFilter: {output: "{rate}"}, end: true}]}
  inputs: ['{"items": [2], "rate": 10}']
  want: |
    0s whole gives {"item":2,"total":20}
    0s Show {"item":2,"total":20}
    0s produced out from /saga/main map[] {"item":2,"total":20}
    0s shaped gives {"rate":10}
    0s main gives [{"item":2,"rate":10,"total":20}]
- feature: ForEach state
  name: a result keeps what the subflow has written, also if the state's data has the same value
  main:
    states:
      - {name: S, type: foreach, inputCollection: .items, outputCollection: .out, actions: [subFlowRef: pay], stateDataFilter: {output: .out}, end: true}
  beside:
    pay:
      states:
        - {name: Mark, type: inject, data: {status: ok}, transition: Pay}
        - name: Pay
          type: operation
          actions:
            - functionRef: {refName: A, arguments: {give: {cents: .item}}}
            - {functionRef: {refName: B, arguments: {give: EUR}}, actionDataFilter: {toStateData: .currency}}
            - functionRef: {refName: C, arguments: {give: .}}
          end: true
  inputs: ['{"items": [5], "cents": 5, "currency": "EUR", "status": "ok", "rate": 10}']
  want: |
    0s A
    0s B
    0s C
    0s pay gives {"cents":5,"currency":"EUR","item":5,"status":"ok"}
    0s main gives [{"cents":5,"currency":"EUR","item":5,"status":"ok"}]
- feature: ForEach state
  name: a subflow's schema may describe the iteration's data alone, and a results filter sees the state's too
  main:
    states:
      - name: S
        type: foreach
        inputCollection: .items
        outputCollection: .out
        actions: [{subFlowRef: strict, actionDataFilter: {results: .item * .rate}}]
        stateDataFilter: {output: .out}
        end: true
  beside:
    strict:
      dataInputSchema: {schema: {type: object, properties: {item: {type: number}}, additionalProperties: false}}
      states: [{name: S, type: inject, data: {}, end: true}]
  inputs: ['{"items": [2], "rate": 10}']
  want: |
    0s strict gives {"item":2,"items":[2],"rate":10}
    0s main gives [20]
- feature: ForEach state
  name: the state's data is left out also after the subflow's continueAs
  main:
    states:
      - {name: S, type: foreach, inputCollection: .items, outputCollection: .out, actions: [subFlowRef: first], stateDataFilter: {output: .out}, end: true}
  beside:
    first: {states: [{name: S, type: inject, data: {status: ok}, end: {continueAs: second}}]}
    second: {states: [{name: S, type: inject, data: {}, end: true}]}
  inputs: ['{"items": [2], "status": "ok"}']
  want: |
    0s second gives {"item":2,"status":"ok"}
    0s main gives [{"item":2,"status":"ok"}]
- feature: ForEach state
  name: what a subflow injects stays, also if that is all of the state's fields
  main:
    states:
      - {name: S, type: foreach, inputCollection: "[1]", outputCollection: .out, actions: [subFlowRef: mark], stateDataFilter: {output: .out}, end: true}
  beside:
    mark: {states: [{name: S, type: inject, data: {status: ok}, end: true}]}
  inputs: ['{"status": "ok"}']
  want: |
    0s mark gives {"item":1,"status":"ok"}
    0s main gives [{"item":1,"status":"ok"}]
