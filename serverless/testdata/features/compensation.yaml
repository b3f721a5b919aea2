- feature: &compensation "`compensatedBy`, `compensate`"
  name: completed states in reverse, with the data passed along, and then the flow goes on
  main:
    errors: [{name: Any, code: "*"}]
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: UndoFirst, transition: Second}
      - {name: Skipped, type: operation, actions: [functionRef: A], compensatedBy: UndoThird, end: true}
      - {name: Second, type: operation, actions: [functionRef: B], compensatedBy: UndoSecond, transition: Third}
      - name: Third
        type: operation
        actions: [functionRef: {refName: C, arguments: {fail: x}}]
        compensatedBy: UndoThird
        onErrors: [{errorRef: Any, transition: {nextState: After, compensate: true}}]
        end: true
      - {name: After, type: operation, actions: [functionRef: Show], end: {compensate: true}}
      - {name: UndoFirst, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoA, arguments: {give: {n: "${ .n * 10 }"}}}]}
      - {name: UndoSecond, type: operation, usedForCompensation: true, actions: [functionRef: UndoB], transition: UndoMore}
      - {name: UndoMore, type: inject, usedForCompensation: true, data: {n: 2}, end: true}
      - {name: UndoThird, type: operation, usedForCompensation: true, actions: [functionRef: UndoC]}
  want: |
    0s A
    0s B
    0s C fails
    0s UndoB
    0s UndoA
    0s Show {"n":20}
    0s main gives {"n":20}
    main's rollback: complete
- feature: *compensation
  name: once for each visit, and before the end's events
  main:
    events: [{name: E, type: undone, kind: produced}]
    states:
      - {name: S, type: operation, actions: [functionRef: A], stateDataFilter: {output: .n += 1}, compensatedBy: Undo, transition: Again}
      - {name: Again, type: switch, dataConditions: [{condition: .n < 2, transition: S}], defaultCondition: {end: {compensate: true, produceEvents: [eventRef: E]}}}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA], stateDataFilter: {output: .n -= 1}}
  want: |
    0s A
    0s A
    0s UndoA
    0s UndoA
    0s produced undone from /saga/main map[] {"n":0}
    0s main gives {"n":0}
    main's rollback: complete
- feature: *compensation
  name: the main flow cannot enter one
  main:
    states:
      - {name: S, type: inject, data: {}, transition: Undo}
      - {name: Undo, type: inject, data: {}, usedForCompensation: true}
  refused: the main flow cannot lead to it

- feature: Errors in a compensation
  name: an unhandled one stops it
  main:
    retries: [{name: R, delay: PT1S, maxAttempts: 2}]
    states:
      - {name: First, type: inject, data: {}, compensatedBy: UndoFirst, transition: Second}
      - {name: Second, type: inject, data: {}, compensatedBy: UndoSecond, end: {compensate: true}}
      - {name: UndoFirst, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
      - {name: UndoSecond, type: operation, usedForCompensation: true, actions: [{functionRef: {refName: UndoB, arguments: {fail: x}}, retryRef: R}]}
  compensateOnError: true
  want: |
    0s UndoB fails
    1s UndoB fails
    1s main errored: the compensation failed: state "UndoSecond": function "UndoB": it failed (x)
    main's rollback: failed
- feature: Errors in a compensation
  name: a handled one does not
  main:
    errors: [{name: Any, code: "*"}]
    states:
      - {name: First, type: inject, data: {}, compensatedBy: UndoFirst, transition: Second}
      - {name: Second, type: inject, data: {}, compensatedBy: UndoSecond, end: {compensate: true}}
      - {name: UndoFirst, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
      - {name: UndoSecond, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoB, arguments: {fail: x}}], onErrors: [{errorRef: Any, end: true}]}
  want: |
    0s UndoB fails
    0s UndoA
    0s main gives {}
    main's rollback: complete
- feature: Errors in a compensation
  name: that of an async action is lost, so it gets a warning
  main:
    states:
      - {name: S, type: inject, data: {}, compensatedBy: Undo, end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoA, invoke: async}]}
  warns: [the compensation still counts as done]
  want: 0s main gives {}
- feature: Errors in a compensation
  name: a subflow would start anew after one, so it gets a warning
  main:
    states:
      - {name: S, type: inject, data: {}, compensatedBy: Undo, end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [subFlowRef: refund]}
  beside:
    refund: {states: [{name: S, type: operation, actions: [functionRef: UndoA], end: true}]}
  warns: [makes its calls again under new idempotency keys]
  want: 0s main gives {}
- feature: *compensation
  name: the end of a compensating state produces no events, so they get a warning
  main:
    events: [{name: Refunded, type: refunded}]
    states:
      - {name: S, type: inject, data: {}, compensatedBy: Undo, end: {compensate: true}}
      - {name: Undo, type: inject, data: {}, usedForCompensation: true, end: {produceEvents: [eventRef: Refunded]}}
  warns: [its end produces no events]
  want: |
    0s main gives {}
    main's rollback: complete

- feature: Unhandled errors
  name: compensate nothing by default
  main: &failing
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: Undo, transition: Second}
      - {name: Second, type: operation, actions: [functionRef: {refName: B, arguments: {fail: x}}], end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  want: |
    0s A
    0s B fails
    0s main errored: state "Second": function "B": it failed (x)
- feature: Unhandled errors
  name: compensate with the option
  main: *failing
  compensateOnError: true
  want: |
    0s A
    0s B fails
    0s UndoA
    0s main errored: state "Second": function "B": it failed (x)
    main's rollback: complete
- feature: Unhandled errors
  name: the workflow's timeout is one, and does not reach the compensation
  main:
    timeouts: {workflowExecTimeout: PT5S}
    states:
      - {name: S, type: operation, actions: [functionRef: {refName: A, arguments: {sleep: 9}}], compensatedBy: Undo, end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoA, arguments: {sleep: 9}}]}
  compensateOnError: true
  want: |
    5s A is cut off
    14s UndoA
    14s main errored: the workflow took longer than 5s (timeout)
    main's rollback: complete

- feature: Compensation of active states
  name: a cancellation undoes the state that it cuts off too, and a second does not reach the compensation
  main:
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: UndoFirst, transition: Second}
      - {name: Second, type: operation, actions: [functionRef: {refName: B, arguments: {sleep: 9}}], compensatedBy: UndoSecond, end: true}
      - {name: UndoFirst, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
      - {name: UndoSecond, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoB, arguments: {sleep: 5}}]}
  then: [{at: 2s, cancel: "1"}, {at: 3s, cancel: "1"}]
  want: |
    0s A
    2s B is cut off
    7s UndoB
    7s UndoA
    7s main is cancelled
    main's rollback: complete
- feature: Compensation of active states
  name: a subflow compensates before its parent
  main:
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: Undo, transition: Second}
      - {name: Second, type: operation, actions: [subFlowRef: sub], end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  beside:
    sub:
      states:
        - {name: First, type: operation, actions: [functionRef: B], compensatedBy: Undo, transition: Wait}
        - {name: Wait, type: sleep, duration: PT1H, compensatedBy: Never, end: true}
        - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoB, arguments: {sleep: 5}}]}
        - {name: Never, type: operation, usedForCompensation: true, actions: [functionRef: UndoC]}
  then: [{at: 2s, cancel: "1"}]
  want: |
    0s A
    0s B
    7s UndoB
    7s sub is cancelled
    7s UndoA
    7s main is cancelled
    main's rollback: complete
    sub's rollback: complete
- feature: Compensation of active states
  name: a subflow whose compensation fails does not keep its parent from compensating
  main:
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: Undo, transition: Second}
      - {name: Second, type: operation, actions: [subFlowRef: sub], end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  beside:
    sub:
      states:
        - {name: First, type: operation, actions: [functionRef: B], compensatedBy: Undo, transition: Wait}
        - {name: Wait, type: sleep, duration: PT1H, end: true}
        - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: {refName: UndoB, arguments: {fail: x}}]}
  then: [{at: 2s, cancel: "1"}]
  want: |
    0s A
    0s B
    2s UndoB fails
    2s sub is cancelled
    2s UndoA
    2s main is cancelled
    main's rollback: complete
    sub's rollback: failed
- feature: Compensation of active states
  name: an async function ends before its undo begins
  main:
    states:
      - {name: S, type: operation, actions: [functionRef: {refName: A, invoke: async, arguments: {sleep: 5}}], compensatedBy: Undo, end: {compensate: true}}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  want: |
    5s A
    5s UndoA
    5s main gives {}
    main's rollback: complete
- feature: Compensation of active states
  name: a completed subflow is undone only by compensatedBy
  main:
    states:
      - {name: First, type: operation, actions: [subFlowRef: sub], compensatedBy: Undo, transition: Wait}
      - {name: Wait, type: sleep, duration: PT1H, end: true}
      - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
  beside:
    sub:
      states:
        - {name: S, type: operation, actions: [functionRef: B], compensatedBy: Undo, end: true}
        - {name: Undo, type: operation, usedForCompensation: true, actions: [functionRef: UndoB]}
  then: [{at: 2s, cancel: "1"}]
  want: |
    0s B
    0s sub gives {}
    2s UndoA
    2s main is cancelled
    main's rollback: complete

- feature: &detour "A compensation's `onErrors` that leads to an ordinary state"
  name: the rest are compensated, and the flow goes on there in place of its own way
  main: &alerting
    errors: [{name: Any, code: "*"}]
    events: [{name: Refunded, type: refunded, kind: produced}]
    states:
      - {name: First, type: operation, actions: [functionRef: A], compensatedBy: UndoFirst, transition: Second}
      - {name: Second, type: operation, actions: [functionRef: B], compensatedBy: UndoSecond, transition: Wait}
      - {name: Wait, type: sleep, duration: PT5S, end: {compensate: true, produceEvents: [eventRef: Refunded]}}
      - {name: Alert, type: operation, actions: [functionRef: {refName: Show, arguments: {failed: $WORKFLOW.error.state}}], end: true}
      - {name: UndoFirst, type: operation, usedForCompensation: true, actions: [functionRef: UndoA]}
      - name: UndoSecond
        type: operation
        usedForCompensation: true
        actions: [functionRef: {refName: UndoB, arguments: {fail: x}}]
        onErrors: [{errorRef: Any, transition: {nextState: Alert, compensate: true}}]
  want: |
    0s A
    0s B
    5s UndoB fails
    5s UndoA
    5s Show {"failed":"UndoSecond"}
    5s main gives {}
    main's rollback: failed
- feature: *detour
  name: a cancelled instance enters no ordinary state
  main: *alerting
  then: [{at: 2s, cancel: "1"}]
  want: |
    0s A
    0s B
    2s UndoB fails
    2s UndoA
    2s main is cancelled
    main's rollback: failed
- feature: *detour
  name: a transition cannot
  main:
    states:
      - {name: S, type: inject, data: {}, compensatedBy: Undo, end: true}
      - {name: Undo, type: inject, data: {}, usedForCompensation: true, transition: S}
  refused: only onErrors can lead to an ordinary state
