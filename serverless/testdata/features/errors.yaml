- feature: "`errors`, `onErrors`"
  main:
    errors: [{name: Gone, code: "404"}, {name: ByName}, {name: Any, code: "*"}]
    states:
      - name: S
        type: operation
        actions: [functionRef: {refName: B, arguments: {give: {b: 1}}}, functionRef: A]
        onErrors: [{errorRefs: [Gone, ByName], transition: Known}, {errorRef: Any, end: true}]
        end: true
      - {name: Known, type: inject, data: {}, stateDataFilter: {output: $WORKFLOW.error}, end: true}
  inputs: ['{"fail": "404"}', '{"fail": "ByName"}', '{"fail": "500"}']
  want: |
    0s B
    0s A fails
    0s main gives {"code":"404","message":"it failed","state":"S"}
    0s B
    0s A fails
    0s main gives {"code":"ByName","message":"it failed","state":"S"}
    0s B
    0s A fails
    0s main gives {"b":1,"fail":"500"}

- feature: "`retryRef`, `maxAttempts`"
  name: counts all attempts, and retries any error
  main:
    retries: [{name: R, delay: PT10S, maxAttempts: 3}]
    states: [{name: S, type: operation, actions: [{functionRef: A, retryRef: R}], end: true}]
  inputs: ['{"fail": "x"}']
  want: |
    0s A fails
    10s A fails
    20s A fails
    20s main errored: state "S": function "A": it failed (x)
- feature: "`retryRef`, `maxAttempts`"
  name: none after a success, with 0 or 1, or without retryRef
  main:
    errors: [{name: Any, code: "*"}]
    retries: [{name: R, delay: PT10S, maxAttempts: 3}, {name: Zero, maxAttempts: 0}, {name: One, maxAttempts: "1"}]
    states:
      - {name: S, type: operation, actions: [{functionRef: A, retryRef: R}, functionRef: B], onErrors: [{errorRef: Any, transition: T}], end: true}
      - {name: T, type: operation, actions: [{functionRef: B, retryRef: Zero}], onErrors: [{errorRef: Any, transition: U}], end: true}
      - {name: U, type: operation, actions: [{functionRef: C, retryRef: One}], end: true}
  inputs: ['{"fail": "x", "times": 1}']
  want: |
    0s A fails
    10s A
    10s B fails
    10s B fails
    10s C fails
    10s main errored: state "U": function "C": it failed (x)
- feature: "`retryRef`, `maxAttempts`"
  name: on a subflow
  main:
    retries: [{name: R, maxAttempts: 3}]
    states: [{name: S, type: operation, actions: [{subFlowRef: sub, retryRef: R}], end: true}]
  refused: retryRef is supported only with functionRef

- feature: &waits "`delay`, `increment`, `multiplier`, `maxDelay`, `jitter`"
  name: multiplier and maxDelay
  main:
    retries: [{name: R, delay: PT1S, multiplier: 3, maxDelay: PT20S}]
    states: [{name: S, type: operation, actions: [{functionRef: {refName: A, arguments: {fail: x, times: 4}}, retryRef: R}], end: true}]
  want: |
    0s A fails
    1s A fails
    4s A fails
    13s A fails
    33s A
    33s main gives {}
- feature: *waits
  name: increment
  main:
    retries: [{name: R, delay: PT10S, increment: PT2S, maxAttempts: 4}]
    states: [{name: S, type: operation, actions: [{functionRef: {refName: A, arguments: {fail: x, times: 3}}, retryRef: R}], end: true}]
  want: |
    0s A fails
    10s A fails
    22s A fails
    36s A
    36s main gives {}

- feature: &lists "`retryableErrors`, `autoRetries`, `nonRetryableErrors`"
  name: only the listed ones
  main:
    errors: [{name: Busy, code: "503"}]
    retries: [{name: R, delay: PT1S, maxAttempts: 2}]
    states: [{name: S, type: operation, actions: [{functionRef: A, retryRef: R, retryableErrors: [Busy]}], end: true}]
  inputs: ['{"fail": "400"}', '{"fail": "503"}']
  want: |
    0s A fails
    0s main errored: state "S": function "A": it failed (400)
    0s A fails
    1s A fails
    1s main errored: state "S": function "A": it failed (503)
- feature: *lists
  name: all but the listed ones
  main:
    autoRetries: true
    errors: [{name: Bad, code: "400"}]
    states: [{name: S, type: operation, actions: [{functionRef: A, nonRetryableErrors: [Bad]}], end: true}]
  inputs: ['{"fail": "400"}', '{"fail": "503", "times": 2}']
  want: |
    0s A fails
    0s main errored: state "S": function "A": it failed (400)
    0s A fails
    1s A fails
    3s A
    3s main gives {"fail":"503","times":2}

- feature: "`actionExecTimeout`"
  main:
    timeouts: {actionExecTimeout: PT2S}
    errors: [{name: Slow, code: timeout}]
    retries: [{name: R, delay: PT1S, maxAttempts: 2}]
    states:
      - name: S
        type: operation
        actions: [{functionRef: {refName: A, arguments: {sleep: 9}}, retryRef: R, retryableErrors: [Slow]}]
        onErrors: [{errorRef: Slow, transition: T}]
        end: true
      - {name: T, type: operation, actions: [subFlowRef: sub], timeouts: {actionExecTimeout: PT3S}, end: true}
  beside:
    sub: {states: [{name: S, type: sleep, duration: PT1H, end: true}]}
  want: |
    2s A is cut off
    5s A is cut off
    8s sub is cancelled
    8s main errored: state "T": the subflow "sub" took longer than 3s (timeout)

- feature: "`stateExecTimeout`, `branchExecTimeout`"
  main:
    errors: [{name: Slow, code: timeout}]
    retries: [{name: R, delay: PT1S}]
    states:
      - name: S
        type: operation
        actions: [{functionRef: {refName: A, arguments: {sleep: 9}}, retryRef: R}]
        timeouts: {stateExecTimeout: {single: PT3S, total: PT5S}}
        onErrors: [{errorRef: Slow, transition: T}]
        end: true
      - name: T
        type: parallel
        branches: [{name: b, actions: [functionRef: {refName: B, arguments: {sleep: 9}}], timeouts: {branchExecTimeout: PT1S}}]
        end: true
  want: |
    3s A is cut off
    5s A is cut off
    6s B is cut off
    6s main errored: state "T": the branch "b" took longer than 1s (timeout)

- feature: "`workflowExecTimeout`"
  name: interrupts by default
  main:
    timeouts: {workflowExecTimeout: PT5S}
    states: [{name: S, type: operation, actions: [functionRef: {refName: A, arguments: {sleep: 9}}], end: true}]
  want: |
    5s A is cut off
    5s main errored: the workflow took longer than 5s (timeout)
- feature: "`workflowExecTimeout`"
  name: lets the actions end, and then goes to runBefore
  main:
    timeouts: {workflowExecTimeout: {duration: PT5S, interrupt: false, runBefore: Last}}
    states:
      - {name: S, type: operation, actions: [functionRef: {refName: A, arguments: {sleep: 9, give: {a: 1}}}], transition: T}
      - {name: T, type: operation, actions: [functionRef: B], end: true}
      - {name: Last, type: operation, actions: [functionRef: Show], end: true}
  want: |
    9s A
    9s Show {"a":1}
    9s main gives {"a":1}
