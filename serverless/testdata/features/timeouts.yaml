- feature: "`eventTimeout`"
  name: takes the handler that names it, and a late event is refused
  main:
    events: [{name: E, type: e}]
    errors: [{name: Late, code: TimedOut}]
    states:
      - name: Ask
        type: callback
        action: {functionRef: A}
        eventRef: E
        timeouts: {eventTimeout: PT1M}
        onErrors: [{errorRef: "*", end: true}, {errorRef: Late, transition: Chase}]
        transition: Grant
      - {name: Grant, type: inject, data: {granted: true}, end: true}
      - {name: Chase, type: sleep, duration: PT1M, stateDataFilter: {output: $WORKFLOW.error}, end: true}
  then: [{at: 90s, event: e}]
  want: |
    0s A
    1m30s refused: no instance waits for the event, and it starts none
    2m0s main gives {"code":"timeout","message":"no event \"E\" came in 1m0s","state":"Ask"}
- feature: "`eventTimeout`"
  name: a late event that is the instance's own is kept for its next wait
  main:
    events: [{name: E, type: e, correlation: [contextAttributeName: order]}]
    errors: [{name: timeout, code: "408"}]
    states:
      - {name: Ask, type: callback, action: {functionRef: A}, eventRef: E, timeouts: {eventTimeout: PT1M},
         onErrors: [{errorRef: timeout, transition: Pause}], end: true}
      - {name: Pause, type: sleep, duration: PT1M, transition: Ask}
  inputs: ['{"order": "7"}']
  then: [{at: 90s, event: e, attributes: {order: "7"}, data: '{"signed": true}'}]
  want: |
    0s A
    2m0s A
    2m0s main gives {"order":"7","signed":true}
- feature: "`eventTimeout`"
  name: the callback's action is compensated, and an event state that has done nothing is not
  main:
    events: [{name: E, type: e}]
    errors: [name: TimedOut]
    timeouts: {eventTimeout: PT1M}
    states:
      - {name: Ask, type: callback, action: {functionRef: A}, eventRef: E, compensatedBy: UndoA, onErrors: [{errorRef: TimedOut, transition: Wait}], end: true}
      - {name: Wait, type: event, onEvents: [{eventRefs: [E], actions: [functionRef: B]}], compensatedBy: UndoB,
         onErrors: [{errorRef: TimedOut, end: {compensate: true}}], end: true}
      - {name: UndoA, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
      - {name: UndoB, type: operation, usedForCompensation: true, actions: [functionRef: UndoB]}
  want: |
    0s A
    2m0s UndoA
    2m0s main gives {}
    main's rollback: complete
- feature: "`eventTimeout`"
  name: a cancellation after it compensates the callback, and one during the wait takes no handler
  main:
    events: [{name: E, type: e}]
    errors: [name: TimedOut]
    states:
      - {name: Ask, type: callback, action: {functionRef: A}, eventRef: E, timeouts: {eventTimeout: PT1M}, compensatedBy: UndoA,
         onErrors: [{errorRef: TimedOut, transition: Chase}], end: true}
      - {name: Chase, type: operation, actions: [{functionRef: B, sleep: {after: PT1H}}], end: true}
      - {name: UndoA, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  inputs: ["{}", "{}"]
  then: [{at: 30s, cancel: "1"}, {at: 90s, cancel: "2"}]
  want: |
    0s A
    0s A
    30s UndoA
    30s main is cancelled
    1m0s B
    1m30s UndoA
    1m30s main is cancelled
    main's rollback: complete
    main's rollback: complete
- feature: "`eventTimeout`"
  name: the handler of a start state gets the events that did come
  main:
    events: [{name: X, type: x}, {name: Y, type: y}]
    errors: [{name: Late, code: timeout}]
    states:
      - {name: S, type: event, exclusive: false, onEvents: [{eventRefs: [X, Y], actions: [functionRef: A]}], timeouts: {eventTimeout: PT1M},
         onErrors: [{errorRef: Late, transition: Refund}], end: true}
      - {name: Refund, type: inject, data: {}, stateDataFilter: {output: "[., $WORKFLOW.error.message]"}, end: true}
  inputs: []
  then: [{at: 1s, event: x, data: '{"paid": 5}'}]
  want: 1m1s main gives [{"paid":5},"no event \"Y\" came in 1m0s"]
- feature: "`eventTimeout`"
  name: is not caught by *, with a warning unless a switch follows
  main:
    events: [{name: E, type: e}]
    timeouts: {eventTimeout: PT1M}
    states:
      - {name: Checked, type: callback, action: {functionRef: A}, eventRef: E, onErrors: [{errorRef: "*", end: true}], transition: Check}
      - {name: Check, type: switch, dataConditions: [{condition: .signed, end: true}], defaultCondition: {transition: Unchecked}}
      - {name: Unchecked, type: callback, action: {functionRef: B}, eventRef: E, onErrors: [{errorRef: "*", end: true}], transition: Grant}
      - {name: Grant, type: inject, data: {granted: true}, end: true}
  warns: ['the state "Unchecked" goes on as if its event had come']
  want: |
    0s A
    1m0s B
    2m0s main gives {"granted":true}
- feature: "`eventTimeout`"
  name: a switch takes its default condition, or else fails
  main:
    events: [{name: E, type: e}]
    errors: [{name: Late, code: TimedOut}]
    timeouts: {eventTimeout: PT1M}
    states:
      - {name: S, type: switch, eventConditions: [{eventRef: E, end: true}], onErrors: [{errorRef: Late, end: true}], defaultCondition: {transition: T}}
      - {name: T, type: switch, eventConditions: [{eventRef: E, end: true}], onErrors: [{errorRef: Late, transition: Chase}]}
      - {name: Chase, type: inject, data: {chased: true}, end: true}
  want: 2m0s main gives {"chased":true}

- feature: "`errors`, `onErrors`"
  name: TimedOut is the timeout of a state, a branch, an action and a result event
  main:
    events: [{name: Out, type: out, kind: produced}, {name: In, type: in}]
    errors: [{name: Late, code: TimedOut}]
    states:
      - {name: S, type: sleep, duration: PT1H, timeouts: {stateExecTimeout: PT1S}, onErrors: [{errorRef: Late, transition: T}], end: true}
      - {name: T, type: parallel, branches: [{name: b, actions: [{functionRef: A, sleep: {before: PT1H}}]}], timeouts: {branchExecTimeout: PT1S},
         onErrors: [{errorRef: Late, transition: U}], end: true}
      - {name: U, type: operation, actions: [functionRef: {refName: A, arguments: {sleep: 60}}], timeouts: {actionExecTimeout: PT1S},
         onErrors: [{errorRef: Late, transition: V}], end: true}
      - {name: V, type: operation, actions: [eventRef: {triggerEventRef: Out, resultEventRef: In, resultEventTimeout: PT1S}],
         onErrors: [{errorRef: Late, end: true}], end: true}
  want: |
    3s A is cut off
    3s produced out from /saga/main map[] {}
    4s main gives {}
