# Three bookings that are then compensated. Undoing the hotel takes two states, and the second has several calls.
id: tour
errors: [{name: Closed, code: closed}]
retries: [{name: Patient, delay: PT10M}]
functions:
  - {name: book, operation: "test://it"}
  - {name: cancelFlight, operation: "test://it"}
  - {name: tellHotel, operation: "test://it"}
  - {name: freeRoom, operation: "test://it"}
  - {name: refundRoom, operation: "test://it"}
  - {name: cancelCar, operation: "test://it"}
  - {name: alert, operation: "test://it"}
  - {name: apologise, operation: "test://it"}
states:
  - {name: Flight, type: operation, actions: [functionRef: book], compensatedBy: CancelFlight, transition: Hotel}
  - {name: Hotel, type: inject, data: {rooms: [11, 12]}, compensatedBy: TellHotel, transition: Car}
  - {name: Car, type: inject, data: {}, compensatedBy: CancelCar, transition: Choose}
  - name: Choose
    type: switch
    dataConditions: [{condition: .waits, transition: Wait}]
    defaultCondition: {transition: {nextState: Apologise, compensate: true}}
  - {name: Wait, type: sleep, duration: P1Y, end: true}
  - {name: Apologise, type: operation, actions: [functionRef: apologise], end: true}
  - {name: Alert, type: operation, actions: [functionRef: {refName: alert, arguments: {why: $WORKFLOW.error.state}}], transition: Alerted}
  - {name: Alerted, type: switch, dataConditions: [{condition: .continues, end: {continueAs: tour}}], defaultCondition: {end: true}}

  - name: CancelFlight
    type: operation
    usedForCompensation: true
    actions: [functionRef: {refName: cancelFlight, arguments: {told: .tellHotel}}]
  - {name: TellHotel, type: operation, usedForCompensation: true, actions: [functionRef: tellHotel], transition: RefundRooms}
  - name: RefundRooms
    type: foreach
    usedForCompensation: true
    inputCollection: .rooms
    iterationParam: room
    mode: sequential
    actions:
      - functionRef: {refName: freeRoom, arguments: {room: .room}}
      - functionRef: {refName: refundRoom, arguments: {room: .room, at: "${ now }"}}
  - name: CancelCar
    type: operation
    usedForCompensation: true
    actions: [{functionRef: cancelCar, retryRef: Patient, nonRetryableErrors: [Closed]}]
    onErrors: [{errorRef: Closed, transition: Alert}]
