id: trip
functions:
  - { name: book, operation: "desk://book" }
  - { name: ask, operation: "desk://ask" }
  - { name: confirm, operation: "desk://confirm" }
  - { name: notify, operation: "desk://notify" }
  - { name: unbook, operation: "desk://unbook" }
  - { name: withdraw, operation: "desk://withdraw" }
events:
  - { name: Approved, type: approved, correlation: [contextAttributeName: guest] }
errors:
  - { name: TooLate, code: TimedOut }
states:
  - name: Book
    type: foreach
    mode: sequential
    inputCollection: .cities
    iterationParam: city
    actions:
      - functionRef: { refName: book, arguments: { path: '"trips/" + $city', token: $SECRET.desk } }
    compensatedBy: Unbook
    transition: Approve
  - name: Approve
    type: callback
    action: { functionRef: { refName: ask, arguments: { guest: .guest } } }
    eventRef: Approved
    timeouts: { eventTimeout: PT20S }
    onErrors: [{ errorRef: TooLate, transition: Notify }]
    compensatedBy: Withdraw
    transition: Confirm
  - { name: Confirm, type: operation, actions: [functionRef: confirm], end: true }
  - name: Notify
    type: foreach
    mode: sequential
    inputCollection: .cities
    iterationParam: city
    actions:
      - functionRef: { refName: notify, arguments: { path: '"trips/" + $city', token: $SECRET.desk, why: $WORKFLOW.error.code } }
    end: { compensate: true }
  - name: Withdraw
    type: operation
    usedForCompensation: true
    actions: [functionRef: { refName: withdraw, arguments: { request: .ask } }]
  - name: Unbook
    type: operation
    usedForCompensation: true
    actions: [functionRef: { refName: unbook, arguments: { cities: .cities } }]
