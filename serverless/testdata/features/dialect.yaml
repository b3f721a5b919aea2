- feature: An event with no `kind`
  main:
    events: [{name: Ping, type: ping}, {name: Done, type: done}]
    states:
      - {name: S, type: inject, data: {}, transition: {nextState: Wait, produceEvents: [{eventRef: Ping}]}}
      - {name: Wait, type: event, onEvents: [{eventRefs: [Ping]}], end: {produceEvents: [{eventRef: Done}, {eventRef: Ping}]}}
  then: [{at: 1s, event: done, attributes: {sagainstance: "1"}, data: "{}"}, {at: 2s, event: ping, data: '{"n": 1}'}]
  want: |
    0s produced ping from /saga/main map[] {}
    1s refused: no instance waits for the event, and it starts none
    2s produced done from /saga/main map[] {"n":1}
    2s produced ping from /saga/main map[] {"n":1}
    2s main gives {"n":1}
- feature: An event with no `kind`
  name: a kind that is given still binds
  main:
    events: [{name: Ping, type: ping, kind: consumed}]
    states: [{name: S, type: inject, data: {}, end: {produceEvents: [{eventRef: Ping}]}}]
  refused: must have the kind produced

- feature: A switch with no default
  main: {specVersion: "0.8", states: [{name: S, type: switch, dataConditions: [{condition: .n > 1, end: true}]}]}
  inputs: ['{"n": 2}', '{"n": 1}']
  want: |
    0s main gives {"n":2}
    0s main errored: state "S": no condition was met, and there is no defaultCondition
- feature: A switch with no default
  name: on events
  main:
    events: [{name: E, type: e}]
    errors: [{name: Late, code: TimedOut}]
    states:
      - {name: S, type: switch, timeouts: {eventTimeout: PT1M}, eventConditions: [{eventRef: E, end: true}], onErrors: [{errorRef: Late, transition: Again}]}
      - {name: Again, type: switch, timeouts: {eventTimeout: PT1M}, eventConditions: [{eventRef: E, end: true}]}
  want: '2m0s main errored: state "Again": no event came in 1m0s, and there is no defaultCondition (timeout)'
- feature: A switch with no default
  name: and no condition
  main: {states: [{name: S, type: switch, dataConditions: []}]}
  refused: needs "defaultCondition"

- feature: A branch with no `name`
  main:
    states:
      - name: S
        type: parallel
        timeouts: {branchExecTimeout: PT2S}
        branches: [{actions: [functionRef: A]}, {actions: [{functionRef: A, sleep: {before: PT5S}}]}]
        end: true
  want: |
    0s A
    2s main errored: state "S": the branch "2" took longer than 2s (timeout)

- feature: An expression for `numCompleted`
  main: &quorum
    states:
      - name: S
        type: parallel
        completionType: atLeast
        numCompleted: ${ .need }
        branches:
          - actions: [functionRef: {refName: A, arguments: {sleep: 1}}]
          - actions: [functionRef: {refName: B, arguments: {sleep: 2}}]
          - actions: [functionRef: {refName: C, arguments: {sleep: 3}}]
        end: true
  inputs: ['{"need": 2}']
  want: |
    1s A
    2s B
    2s C is cut off
    2s main gives {"need":2}
- feature: An expression for `numCompleted`
  name: bad values
  main: *quorum
  inputs: ['{}', '{"need": 0}', '{"need": "4"}', '{"need": 1.5}', '{"need": "NaN"}']
  want: |
    0s main errored: state "S": main.yaml:14: .need: numCompleted must be a whole number from 1 to 3, not null (expression)
    0s main errored: state "S": main.yaml:14: .need: numCompleted must be a whole number from 1 to 3, not 0 (expression)
    0s main errored: state "S": main.yaml:14: .need: numCompleted must be a whole number from 1 to 3, not "4" (expression)
    0s main errored: state "S": main.yaml:14: .need: numCompleted must be a whole number from 1 to 3, not 1.5 (expression)
    0s main errored: state "S": main.yaml:14: .need: numCompleted must be a whole number from 1 to 3, not "NaN" (expression)

- feature: An error's `code` as a message
  main:
    errors: [{name: Bare, code: shelf is bare}, {name: Missing, code: 404}]
    states:
      - {name: S, type: operation, actions: [functionRef: A], onErrors: [{errorRefs: [Bare, Missing], end: true}], end: true}
  inputs: ['{"say": "the shelf is bare today"}', '{"say": "order 404 is late"}', '{"fail": "500", "say": "it answered: shelf is bare"}']
  want: |
    0s A fails
    0s main gives {"say":"the shelf is bare today"}
    0s A fails
    0s main errored: state "S": function "A": order 404 is late
    0s A fails
    0s main errored: state "S": function "A": it answered: shelf is bare (500)
- feature: An error's `code` as a message
  name: in the retry lists
  main:
    errors: [{name: Busy, code: "line is (busy|down)"}, {name: Final, code: for good}]
    retries: [{name: Twice, maxAttempts: 2}]
    states:
      - {name: S, type: operation, actions: [{functionRef: A, retryRef: Twice, retryableErrors: [Busy], nonRetryableErrors: [Final]}], end: true}
  inputs: ['{"say": "the line is down for good"}', '{"say": "the line is busy", "times": 1}']
  want: |
    0s A fails
    0s main errored: state "S": function "A": the line is down for good
    0s A fails
    1s A
    1s main gives {"say":"the line is busy","times":1}

- feature: An error's `code` as a status or a class
  main:
    errors:
      - {name: Missing, code: "HTTP:404"}
      - {name: Ours, code: "(.*)status code 4[0-9]{2}(.*)"}
      - {name: Illegal, code: java.lang.IllegalArgumentException}
      - {name: Any, code: java.lang.RuntimeException}
    states:
      - name: S
        type: operation
        actions: [functionRef: A]
        onErrors: [{errorRefs: [Missing, Illegal], transition: Missing}, {errorRef: Ours, transition: Ours}, {errorRef: Any, end: true}]
        end: true
      - {name: Missing, type: inject, data: {by: missing}, end: true}
      - {name: Ours, type: inject, data: {by: ours}, end: true}
  inputs: ['{"fail": "404"}', '{"fail": "409"}', '{"fail": "500"}']
  warns: [java.lang.IllegalArgumentException is a Java class]
  want: |
    0s A fails
    0s main gives {"by":"missing","fail":"404"}
    0s A fails
    0s main gives {"by":"ours","fail":"409"}
    0s A fails
    0s main gives {"fail":"500"}

- feature: "`metadata.errorMessage`"
  main:
    events: [{name: Done, type: done}]
    states: [{name: S, type: inject, data: {}, metadata: {errorMessage: "${ .why }"}, end: {produceEvents: [{eventRef: Done}]}}]
  inputs: ['{"why": "it is too heavy"}', '{"why": false}']
  want: |
    0s main errored: state "S": it is too heavy
    0s produced done from /saga/main map[] {"why":false}
    0s main gives {"why":false}
- feature: "`metadata.errorMessage`"
  name: after a compensation, and caught by a parent
  main:
    errors: [{name: Refused, code: order was refused}]
    states: [{name: S, type: operation, actions: [subFlowRef: sub], onErrors: [{errorRef: Refused, end: true}], end: true}]
  beside:
    sub:
      states:
        - {name: Pay, type: operation, actions: [functionRef: A], compensatedBy: Undo, metadata: {errorMessage: no end is here}, transition: Refuse}
        - {name: Refuse, type: inject, data: {}, metadata: {errorMessage: The order was refused}, end: {compensate: true}}
        - {name: Undo, type: operation, actions: [functionRef: UndoA], usedForCompensation: true}
  want: |
    0s A
    0s UndoA
    0s sub errored: state "Refuse": The order was refused
    0s main gives {}
    sub's rollback: complete

- feature: "`workflow-output-schema`"
  main:
    extensions: [{extensionid: workflow-output-schema, outputSchema: {schema: {required: [n]}}}]
    states: [{name: S, type: inject, data: {}, end: true}]
  inputs: ['{"n": 1}', '{}']
  want: |
    0s main gives {"n":1}
    0s main errored: the output does not fit the outputSchema: at '': missing property 'n'
- feature: "`workflow-output-schema`"
  name: advisory
  main:
    extensions: [{extensionid: workflow-output-schema, outputSchema: {schema: {required: [n]}, failOnValidationErrors: false}}]
    states: [{name: S, type: inject, data: {}, end: true}]
  want: 0s main gives {}
- feature: "`workflow-output-schema`"
  name: missing
  main: {extensions: [{extensionid: workflow-output-schema, outputSchema: absent.json}], states: [{name: S, type: inject, data: {}, end: true}]}
  warns: ["the output will not be checked: cannot include absent.json"]
  want: 0s main gives {}

- feature: Java, and inline scripts
  main: {functions: [{name: f, type: custom, operation: script}], states: [{name: S, type: operation, actions: [functionRef: f], end: true}]}
  refused: the function "f" is inline Java, which is not supported

- feature: A callback with no `action`
  main: {events: [{name: E, type: e}], states: [{name: S, type: callback, eventRef: E, end: true}]}
  then: [{at: 1s, event: e, data: '{"n": 1}'}]
  want: 1s main gives {"n":1}

- feature: JSONPath
  main: {states: [{name: S, type: switch, dataConditions: [{condition: "{{ $.people[?(@.age >= 18)] }}", end: true}]}]}
  refused: it is JSONPath, which is not supported
- feature: JSONPath
  name: for all of the arguments
  main: {states: [{name: S, type: operation, actions: [functionRef: {refName: A, arguments: $.order}], end: true}]}
  refused: it is JSONPath, which is not supported
