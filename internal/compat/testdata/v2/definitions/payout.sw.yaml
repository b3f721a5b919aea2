id: payout
functions:
  - { name: debit, operation: "desk://debit" }
  - { name: hold, operation: "desk://hold" }
  - { name: refund, operation: "desk://refund" }
  - { name: unlock, operation: "desk://unlock" }
  - { name: release, operation: "desk://release" }
states:
  - { name: Debit, type: operation, actions: [functionRef: debit], compensatedBy: Refund, transition: Hold }
  - { name: Hold, type: operation, actions: [functionRef: hold], compensatedBy: Release, end: { compensate: true } }
  - name: Release
    type: operation
    usedForCompensation: true
    actions:
      - functionRef: unlock
      - functionRef: { refName: release, arguments: { hold: .hold, lock: .unlock } }
  - name: Refund
    type: operation
    usedForCompensation: true
    actions: [functionRef: { refName: refund, arguments: { debit: .debit, cents: .cents } }]
