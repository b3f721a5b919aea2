id: transfer
functions:
  - { name: debit, operation: "bank://debit" }
  - { name: credit, operation: "bank://credit" }
  - { name: refund, operation: "bank://refund" }
retries:
  - { name: forever, delay: PT30S }
states:
  - { name: Debit, type: operation, actions: [functionRef: debit], compensatedBy: Refund, transition: Credit }
  - { name: Credit, type: operation, actions: [functionRef: credit], end: true }
  - { name: Refund, type: operation, actions: [{ functionRef: refund, retryRef: forever }], usedForCompensation: true }
