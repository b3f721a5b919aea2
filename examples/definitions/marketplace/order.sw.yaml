# saga run marketplace/order.sw.yaml --scripts script=. --input '{"items": [{"sku": "lamp", "cents": 2400, "count": 2}]}'
id: marketplace
name: A marketplace order
specVersion: "0.8"
start: Place
functions:
  - { name: place, operation: "script://marketplace#place" }
  - { name: pay, operation: "script://marketplace#pay" }
  - { name: ship, operation: "script://marketplace#ship" }
  - { name: close, operation: "script://marketplace#close" }
states:
  - name: Place
    type: operation
    actions:
      - functionRef: place
    transition: Pay
  - name: Pay
    type: operation
    actions:
      - functionRef:
          refName: pay
          arguments:
            cents: ${ .total }
        actionDataFilter:
          toStateData: ${ .payment }
    transition: Ship
  - name: Ship
    type: operation
    actions:
      - functionRef: ship
    transition: Close
  - name: Close
    type: operation
    actions:
      - functionRef: close
    stateDataFilter:
      output: ${ {status, total, parcels} }
    end: true
