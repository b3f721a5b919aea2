- feature: Event state
  name: each event starts an instance, once
  main:
    events: [{name: X, type: x, source: test}, {name: Y, type: y}, {name: Z, type: z, source: elsewhere}]
    states:
      - name: S
        type: event
        onEvents: [{eventRefs: [X, Z], actions: [functionRef: A]}, {eventRefs: [Y], actions: [functionRef: B]}]
        end: true
  inputs: []
  then:
    - {at: 1s, event: x, id: same, data: '{"n": 1}'}
    - {at: 2s, event: x, id: same, data: '{"n": 1}'}
    - {at: 3s, event: y}
    - {at: 4s, event: z}
  want: |
    1s A
    1s main gives {"n":1}
    3s B
    3s main gives {}
    4s refused: no instance waits for the event, and it starts none
- feature: Event state
  name: not exclusive, it needs all events with the same values
  main:
    events:
      - {name: X, type: x, correlation: [contextAttributeName: orderId]}
      - {name: Y, type: y, correlation: [contextAttributeName: orderId]}
    states: [{name: S, type: event, exclusive: false, onEvents: [{eventRefs: [X, Y], actions: [functionRef: A]}], end: true}]
  inputs: []
  then:
    - {at: 1s, event: x, attributes: {orderid: a}, data: '{"x": "a"}'}
    - {at: 2s, event: y, attributes: {orderid: b}, data: '{"y": "b"}'}
    - {at: 3s, event: y, attributes: {orderid: a}, data: '{"y": "a"}'}
    - {at: 4s, event: x, attributes: {orderid: b}, data: '{"x": "b"}'}
    - {at: 5s, event: x, attributes: {orderid: a}}
    - {at: 6s, event: x}
  want: |
    3s A
    3s main gives {"x":"a","y":"a"}
    4s A
    4s main gives {"x":"b","y":"b"}
    6s refused: no instance waits for the event, and it starts none
    main is still waiting

- feature: Switch state on events
  main:
    events: [{name: Yes, type: "yes", correlation: [contextAttributeName: who]}, {name: No, type: "no", correlation: [contextAttributeName: who]}]
    states:
      - name: S
        type: switch
        eventConditions: [{eventRef: Yes, end: true}, {eventRef: No, transition: Refused, eventDataFilter: {toStateData: .why}}]
        timeouts: {eventTimeout: PT1H}
        defaultCondition: {transition: Late}
      - {name: Refused, type: inject, data: {is: refused}, end: true}
      - {name: Late, type: inject, data: {is: late}, end: true}
  inputs: ['{"who": "a"}', '{"who": "b"}', '{"who": "c"}']
  then: [{at: 1s, event: "no", attributes: {who: b}, data: '"dear"'}, {at: 2s, event: "yes", attributes: {who: a}}]
  want: |
    1s main gives {"is":"refused","who":"b","why":"dear"}
    2s main gives {"who":"a"}
    1h0m0s main gives {"is":"late","who":"c"}

- feature: Callback state
  name: the answer may come before the action ends
  main:
    events: [{name: Done, type: done}]
    states: [{name: S, type: callback, action: {functionRef: {refName: A, arguments: {sleep: 5, give: {a: 1}}}}, eventRef: Done, end: true}]
  then: [{at: 1s, event: done, data: '{"done": 1}'}]
  want: |
    5s A
    5s main gives {"a":1,"done":1}
- feature: Callback state
  name: an operator can send the event's data by its name
  main:
    events: [{name: Done, type: done, correlation: [contextAttributeName: who]}]
    states: [{name: S, type: callback, action: {functionRef: A}, eventRef: Done, end: true}]
  then: [{at: 1s, send: Done, to: "1", data: '{"done": 1}'}]
  want: |
    0s A
    1s main gives {"done":1}

- feature: "`eventTimeout`"
  name: skips the actions, and goes on
  main:
    events: [{name: E, type: e}]
    states:
      - {name: First, type: inject, data: {}, transition: S}
      - {name: S, type: event, onEvents: [{eventRefs: [E], actions: [functionRef: A]}], timeouts: {eventTimeout: PT1M}, transition: Last}
      - {name: Last, type: operation, actions: [functionRef: {refName: B, arguments: {sleep: 60}}], end: true}
  then: [{at: 90s, event: e}]
  want: |
    1m30s refused: no instance waits for the event, and it starts none
    2m0s B
    2m0s main gives {}
- feature: "`eventTimeout`"
  name: ends an instance whose other start events do not come
  main:
    events: [{name: X, type: x}, {name: Y, type: y}]
    states:
      - {name: S, type: event, exclusive: false, onEvents: [eventRefs: [X, Y]], timeouts: {eventTimeout: PT1M}, transition: Last}
      - {name: Last, type: operation, actions: [functionRef: A], end: true}
  inputs: []
  then: [{at: 1s, event: x}, {at: 2m, event: y}, {at: 130s, event: x}]
  want: |
    1m1s main gives {}
    2m10s A
    2m10s main gives {}

- feature: Event data filters, `dataOnly`
  main:
    events: [{name: X, type: x}, {name: Y, type: y, dataOnly: false}, {name: Z, type: z}]
    states:
      - name: S
        type: event
        onEvents:
          - {eventRefs: [X], eventDataFilter: {data: .a, toStateData: .kept}}
          - {eventRefs: [Y], eventDataFilter: {data: "{subject, data}"}}
          - {eventRefs: [Z], eventDataFilter: {useData: false}}
        end: true
  inputs: []
  then:
    - {at: 1s, event: x, data: '{"a": 1, "b": 2}'}
    - {at: 2s, event: y, attributes: {subject: s}, data: '7'}
    - {at: 3s, event: z, data: '{"a": 1}'}
  want: |
    1s main gives {"kept":1}
    2s main gives {"data":7,"subject":"s"}
    3s main gives {}

- feature: "`correlation`"
  name: the start event gives the value, and an early event is kept
  main:
    events:
      - {name: Placed, type: placed, correlation: [contextAttributeName: order]}
      - {name: Paid, type: paid, correlation: [contextAttributeName: order, {contextAttributeName: currency, contextAttributeValue: EUR}]}
    states:
      - {name: S, type: event, onEvents: [eventRefs: [Placed]], transition: Pause}
      - {name: Pause, type: sleep, duration: PT10S, transition: Pay}
      - {name: Pay, type: event, onEvents: [eventRefs: [Paid]], end: true}
  inputs: []
  then:
    - {at: 1s, event: placed, attributes: {order: a}, data: '{"placed": "a"}'}
    - {at: 2s, event: placed, attributes: {order: b}, data: '{"placed": "b"}'}
    - {at: 3s, event: paid, attributes: {order: b, currency: EUR}, data: '{"paid": "b"}'}
    - {at: 20s, event: paid, attributes: {order: a, currency: USD}}
    - {at: 21s, event: paid, attributes: {order: a, currency: EUR}, data: '{"paid": "a"}'}
  want: |
    12s main gives {"paid":"b","placed":"b"}
    20s refused: no instance waits for the event, and it starts none
    21s main gives {"paid":"a","placed":"a"}
- feature: "`correlation`"
  name: an expression gives the value
  main:
    events: [{name: Paid, type: paid, correlation: [{contextAttributeName: order, contextAttributeValue: "${ .ref.n }"}]}]
    states: [{name: S, type: callback, action: {functionRef: A}, eventRef: Paid, end: true}]
  inputs: ['{"ref": {"n": 1}}', '{"ref": {"n": 2}}', '{}']
  then: [{at: 1s, event: paid, attributes: {order: "2"}}]
  want: |
    0s A
    0s A
    0s main errored: state "S": main.yaml:10: .ref.n: it gives no value for the attribute order, so the event "Paid" could be anyone's (expression)
    1s main gives {"ref":{"n":2}}
    main is still waiting
- feature: "`correlation`"
  name: it never guesses between instances that know no value
  main:
    events: [{name: Paid, type: paid, correlation: [contextAttributeName: order]}]
    states: [{name: S, type: callback, action: {functionRef: A}, eventRef: Paid, end: true}]
  inputs: ['{"n": 1}', '{"n": 2}']
  then:
    - {at: 1s, event: paid, attributes: {order: a}}
    - {at: 2s, event: paid, attributes: {order: a, sagainstance: "2"}}
    - {at: 3s, event: paid, attributes: {order: b}}
  want: |
    0s A
    0s A
    1s refused: the event could be for several instances
    2s main gives {"n":2}
    3s main gives {"n":1}
- feature: "`correlation`"
  name: a subflow and a continuation inherit the value
  main:
    events: [{name: Placed, type: placed, correlation: [contextAttributeName: order]}]
    states: [{name: S, type: event, onEvents: [{eventRefs: [Placed], actions: [subFlowRef: sub]}], end: {continueAs: last}}]
  beside:
    sub:
      events: [{name: Paid, type: paid, correlation: [contextAttributeName: order]}]
      states: [{name: S, type: callback, action: {functionRef: A}, eventRef: Paid, end: true}]
    last:
      events: [{name: Sent, type: sent, correlation: [contextAttributeName: order]}]
      states: [{name: S, type: callback, action: {functionRef: B}, eventRef: Sent, end: true}]
  inputs: []
  then:
    - {at: 1s, event: placed, attributes: {order: a}}
    - {at: 2s, event: paid, attributes: {order: b}}
    - {at: 3s, event: paid, attributes: {order: a}}
    - {at: 4s, event: sent, attributes: {order: b}}
    - {at: 5s, event: sent, attributes: {order: a}}
  want: |
    1s A
    2s refused: no instance waits for the event, and it starts none
    3s sub gives {}
    3s B
    4s refused: no instance waits for the event, and it starts none
    5s last gives {}

- feature: "`keepActive`"
  main:
    keepActive: true
    timeouts: {workflowExecTimeout: {duration: PT1M, runBefore: Report}}
    events: [{name: E, type: e, correlation: [contextAttributeName: room]}]
    states:
      - {name: S, type: event, onEvents: [{eventRefs: [E], eventDataFilter: {toStateData: .all}}], end: true}
      - {name: Report, type: inject, data: {}, end: {terminate: true}}
  inputs: []
  then:
    - {at: 1s, event: e, attributes: {room: a}, data: "[1]"}
    - {at: 2s, event: e, attributes: {room: b}, data: "[2]"}
    - {at: 3s, event: e, attributes: {room: a}, data: "[3]"}
    - {at: 2m, event: e, attributes: {room: a}, data: "[4]"}
  want: |
    1m1s main gives {"all":[1,3]}
    1m2s main gives {"all":[2]}
    3m0s main gives {"all":[4]}

- feature: "`produceEvents`"
  main:
    events: [{name: E, type: e, source: shop, kind: produced}]
    states:
      - {name: S, type: inject, data: {n: 1}, transition: {nextState: T, produceEvents: [{eventRef: E, data: .n, contextAttributes: {orderId: "${ .n }"}}]}}
      - {name: T, type: inject, data: {m: 2}, end: {produceEvents: [eventRef: E, {eventRef: E, data: {is: "${ .m }"}}]}}
  want: |
    0s produced e from shop map[orderid:1] 1
    0s produced e from shop map[] {"m":2,"n":1}
    0s produced e from shop map[] {"is":2}
    0s main gives {"m":2,"n":1}

- feature: "`eventRef` actions"
  main:
    events: [{name: Ask, type: ask, kind: produced}, {name: Answer, type: answer}]
    states:
      - name: S
        type: operation
        actions:
          - {eventRef: {triggerEventRef: Ask, data: .q, resultEventRef: Answer}, actionDataFilter: {toStateData: .q}}
          - eventRef: {triggerEventRef: Ask, data: .q, resultEventRef: Answer, resultEventTimeout: PT5S}
        end: true
  inputs: ['{"q": 1}']
  then: [{at: 1s, event: answer, data: "2"}]
  want: |
    0s produced ask from /saga/main map[] 1
    1s produced ask from /saga/main map[] 2
    6s main errored: state "S": no event "Answer" came in 5s (timeout)
