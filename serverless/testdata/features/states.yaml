- feature: Inject state
  main:
    states: [{name: S, type: inject, data: {a: {y: 2}, text: "${ .a }"}, end: true}]
  inputs: ['{"a": {"x": 1}, "big": 12345678901234567890123}']
  want: |
    0s main gives {"a":{"x":1,"y":2},"big":12345678901234567890123,"text":"${ .a }"}

- feature: Operation state
  name: in order, each action seeing the last one's result
  main:
    states:
      - name: S
        type: operation
        actions:
          - functionRef: {refName: A, arguments: {sleep: 2, give: {n: 1}}}
          - functionRef: {refName: B, arguments: {sleep: 1, give: {n: "${ .n + 1 }"}}}
        end: true
  want: |
    2s A
    3s B
    3s main gives {"n":2}
- feature: Operation state
  name: side by side, merged in the order of the file
  main:
    states:
      - name: S
        type: operation
        actionMode: parallel
        actions:
          - functionRef: {refName: A, arguments: {sleep: 2, give: {n: 1, a: 1}}}
          - functionRef: {refName: B, arguments: {sleep: 1, give: {n: 2}}}
        end: true
  want: |
    1s B
    2s A
    2s main gives {"a":1,"n":2}

- feature: Switch state on data
  main:
    states:
      - name: S
        type: switch
        dataConditions:
          - {condition: "${ .n > 10 }", transition: Large}
          - {condition: .n > 5, end: true}
          - {condition: .odd, end: true}
        defaultCondition: {transition: Small}
      - {name: Large, type: inject, data: {is: large}, end: true}
      - {name: Small, type: inject, data: {is: small}, end: true}
  inputs: ['{"n": 11}', '{"n": 6}', '{"n": 1}', '{"n": 1, "odd": "false"}']
  want: |
    0s main gives {"is":"large","n":11}
    0s main gives {"n":6}
    0s main gives {"is":"small","n":1}
    0s main errored: state "S": main.yaml:16: .odd: a condition must be true or false, not "false" (expression)
- feature: Switch state on data
  name: with no default, in 0.7
  main:
    specVersion: "0.7"
    states: [{name: S, type: switch, dataConditions: [{condition: .ok, end: true}]}]
  inputs: ['{"ok": true}', '{}']
  want: |
    0s main gives {"ok":true}
    0s main errored: state "S": no condition was met, and there is no defaultCondition

- feature: Sleep state
  main:
    states: [{name: S, type: sleep, duration: P1DT30M, end: true}]
  want: 24h30m0s main gives {}

- feature: Parallel state
  name: allOf
  main:
    states:
      - name: S
        type: parallel
        branches:
          - {name: one, actions: [functionRef: {refName: A, arguments: {sleep: 2, give: {a: 1}}}, functionRef: Show]}
          - {name: two, actions: [functionRef: {refName: B, arguments: {sleep: 1, give: {b: 1}}}]}
        end: true
  want: |
    1s B
    2s A
    2s Show {"a":1}
    2s main gives {"a":1,"b":1}
- feature: Parallel state
  name: atLeast
  main:
    states:
      - name: S
        type: parallel
        completionType: atLeast
        numCompleted: 1
        branches:
          - {name: one, actions: [functionRef: {refName: A, arguments: {sleep: 9, give: {a: 1}}}]}
          - {name: two, actions: [functionRef: {refName: B, arguments: {sleep: 1, give: {b: 1}}}]}
        end: true
  want: |
    1s B
    1s A is cut off
    1s main gives {"b":1}
- feature: Parallel state
  name: a failure stops the other branches
  main:
    states:
      - name: S
        type: parallel
        branches:
          - {name: one, actions: [functionRef: {refName: A, arguments: {sleep: 9}}]}
          - {name: two, actions: [functionRef: {refName: B, arguments: {sleep: 1, fail: x}}]}
        end: true
  want: |
    1s B fails
    1s A is cut off
    1s main errored: state "S": function "B": it failed (x)

- feature: ForEach state
  name: in batches, with the results in the order of the items
  main:
    states:
      - name: S
        type: foreach
        inputCollection: .items
        outputCollection: .out
        iterationParam: n
        batchSize: 2
        actions: [functionRef: {refName: A, arguments: {sleep: "${ .n }", give: "${ .n * .factor }"}}]
        stateDataFilter: {output: .out}
        end: true
  inputs: ['{"items": [], "factor": 10}', '{"items": 7}', '{"items": [5, 1, 2, 1], "factor": 10}']
  want: |
    0s main gives []
    0s main errored: state "S": main.yaml:13: .items: inputCollection must be an array, not 7 (expression)
    1s A
    3s A
    4s A
    5s A
    5s main gives [50,10,20,10]
- feature: ForEach state
  name: sequential, and none after a failure
  main:
    states:
      - {name: S, type: foreach, mode: sequential, inputCollection: .items, actions: [functionRef: {refName: A, arguments: "${ .item }"}], end: true}
  inputs: ['{"items": [{"sleep": 2}, {"sleep": 1, "fail": "x"}, {}]}']
  want: |
    2s A
    3s A fails
    3s main errored: state "S": function "A": it failed (x)

- feature: "`start`, `transition`, `end`"
  main:
    start: Second
    states:
      - {name: First, type: inject, data: {first: true}, end: {terminate: true}}
      - {name: Second, type: inject, data: {second: true}, transition: {nextState: First}}
  want: 0s main gives {"first":true,"second":true}

- feature: "`continueAs`"
  name: itself, and then another
  main:
    states:
      - name: S
        type: switch
        dataConditions: [{condition: .n < 3, end: {continueAs: {workflowId: main, data: "${ .n += 1 }"}}}]
        defaultCondition: {end: {continueAs: {workflowId: other, workflowExecTimeout: PT5S}}}
  beside:
    other:
      states: [{name: S, type: operation, actions: [functionRef: Show, functionRef: {refName: A, arguments: {sleep: 9}}], end: true}]
  inputs: ['{"n": 0}']
  want: |
    0s Show {"n":3}
    5s A is cut off
    5s other errored: the workflow took longer than 5s (timeout)
- feature: "`continueAs`"
  name: in a subflow, which stays one call
  main:
    states: [{name: S, type: operation, actions: [subFlowRef: sub], end: true}]
  beside:
    sub:
      states:
        - name: S
          type: switch
          dataConditions: [{condition: .n < 2, end: {continueAs: {workflowId: sub, data: {n: "${ .n + 1 }"}}}}]
          defaultCondition: {end: true}
  want: |
    0s sub gives {"n":2}
    0s main gives {"n":2}

- feature: "`subFlowRef`"
  name: its output is the result, and its error the action's
  main:
    errors: [{name: Bad, code: x}]
    states:
      - name: S
        type: operation
        actions: [{subFlowRef: sub, actionDataFilter: {fromStateData: .ask, toStateData: .answer}}]
        onErrors: [{errorRef: Bad, end: true}]
        stateDataFilter: {output: .answer}
        end: true
  beside:
    sub:
      states: [{name: S, type: operation, actions: [functionRef: A], end: true}]
  inputs: ['{"ask": {"give": {"n": 1}}}', '{"ask": {"fail": "x"}}']
  want: |
    0s A
    0s sub gives {"give":{"n":1},"n":1}
    0s main gives {"give":{"n":1},"n":1}
    0s A fails
    0s sub errored: state "S": function "A": it failed (x)
    0s main gives {"ask":{"fail":"x"}}
- feature: "`subFlowRef`"
  name: async, with onParentComplete
  main:
    states:
      - name: S
        type: operation
        actions:
          - subFlowRef: {workflowId: stays, invoke: async, onParentComplete: continue}
          - subFlowRef: {workflowId: goes, invoke: async}
        transition: Wait
      - {name: Wait, type: sleep, duration: PT1S, end: true}
  beside:
    stays: {states: [{name: S, type: sleep, duration: PT9S, end: true}]}
    goes: {states: [{name: S, type: sleep, duration: PT9S, end: true}]}
  want: |
    1s goes is cancelled
    1s main gives {}
    9s stays gives {}

- feature: "`version`"
  name: the one that is there
  main:
    states: [{name: S, type: operation, actions: [subFlowRef: {workflowId: sub, version: "1"}], end: true}]
  beside:
    sub: {version: "1", states: [{name: S, type: inject, data: {}, end: true}]}
  want: |
    0s sub gives {}
    0s main gives {}
- feature: "`version`"
  name: another
  main:
    states: [{name: S, type: operation, actions: [subFlowRef: {workflowId: sub, version: "2"}], end: true}]
  beside:
    sub: {version: "1", states: [{name: S, type: inject, data: {}, end: true}]}
  refused: this asks for version "2" of "sub"

- feature: Action `condition` and `sleep`
  main:
    states:
      - name: S
        type: operation
        actions:
          - {functionRef: A, condition: .absent, sleep: {before: PT1H}}
          - {functionRef: B, condition: .absent == null, sleep: {before: PT2S, after: PT3S}}
        end: true
  want: |
    2s B
    5s main gives {}

- feature: "`functionRef` with `invoke: async`"
  main:
    states:
      - name: S
        type: operation
        actions:
          - functionRef: {refName: A, invoke: async, arguments: {sleep: 5, fail: x}}
          - functionRef: {refName: C, invoke: async, arguments: {sleep: 2, give: {c: 1}}}
          - functionRef: {refName: B, arguments: {sleep: 1}}
        end: true
  want: |
    1s B
    2s C
    5s A fails
    5s main gives {}

- feature: "`start.schedule`"
  name: cron in a zone
  main:
    start: {stateName: S, schedule: {cron: "30 3 * * *", timezone: Europe/Berlin}}
    states: [{name: S, type: inject, data: {}, end: true}]
  inputs: []
  want: |
    2h30m0s main gives {}
    26h30m0s main gives {}
- feature: "`start.schedule`"
  name: an interval, whose instances overlap
  main:
    start: {schedule: R/PT2H}
    states: [{name: S, type: sleep, duration: PT3H, end: true}]
  inputs: []
  for: 7h30m
  want: |
    5h0m0s main gives {}
    7h0m0s main gives {}
    main is still waiting
- feature: Schedule bounds
  name: validUntil
  main:
    start: {schedule: {cron: {expression: "0 * * * *", validUntil: "2000-01-01T01:30:00Z"}}}
    states: [{name: S, type: operation, actions: [functionRef: A], end: true}]
  inputs: []
  for: 2h30m
  want: |
    1h0m0s A
    1h0m0s main gives {}
    2h0m0s main gives null
- feature: Schedule bounds
  name: an interval counts from its start
  main:
    start: {schedule: "R/2000-01-01T02:15:00Z/PT1H"}
    states: [{name: S, type: operation, actions: [functionRef: A], end: true}]
  inputs: []
  for: 3h30m
  want: |
    1h0m0s main gives null
    2h15m0s A
    2h15m0s main gives {}
    3h15m0s A
    3h15m0s main gives {}
- feature: "`start.schedule`"
  name: is not declared if events start the workflow
  warns: [not also started by its schedule]
  main:
    start: {schedule: R/PT1H}
    events: [{name: E, type: e}]
    states: [{name: S, type: event, onEvents: [eventRefs: [E]], end: true}]
  inputs: []
  then: [{at: 5h, event: e}]
  want: 5h0m0s main gives {}
