# saga run order-saga/order.sw.yaml --scripts script=. --input '{"sku": "lamp", "cents": 2400, "country": "AQ"}'
id: order
name: An order that is undone if it cannot be shipped
specVersion: "0.8"
functions:
  - { name: reserve, operation: "script://order-saga#reserve" }
  - { name: release, operation: "script://order-saga#release" }
  - { name: charge, operation: "script://order-saga#charge" }
  - { name: refund, operation: "script://order-saga#refund" }
  - { name: ship, operation: "script://order-saga#ship" }
errors:
  - { name: Anything, code: "*" }
retries:
  # An undo must not give up easily.
  - { name: stubbornly, maxAttempts: 35, delay: PT1S, multiplier: 2, maxDelay: PT1H }
states:
  - name: Reserve
    type: operation
    actions: [functionRef: reserve]
    compensatedBy: Release
    transition: Charge
  - name: Charge
    type: operation
    actions: [functionRef: charge]
    compensatedBy: Refund
    onErrors:
      - errorRef: Anything
        transition: { nextState: Decline, compensate: true }
    transition: Ship
  - name: Ship
    type: operation
    actions: [functionRef: ship]
    onErrors:
      - errorRef: Anything
        transition: { nextState: Decline, compensate: true }
    end: true
  - name: Decline
    type: inject
    data: { status: declined }
    stateDataFilter:
      output: ${ .reason = $WORKFLOW.error.message }
    end: true

  - name: Refund
    type: operation
    usedForCompensation: true
    actions: [{ functionRef: refund, retryRef: stubbornly }]
  - name: Release
    type: operation
    usedForCompensation: true
    actions: [{ functionRef: release, retryRef: stubbornly }]
