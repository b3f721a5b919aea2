id: booking
functions:
  - { name: reserve, operation: "desk://reserve" }
  - { name: release, operation: "desk://release" }
events:
  - { name: Withdrawn, type: withdrawn, correlation: [contextAttributeName: guest] }
states:
  - { name: Reserve, type: operation, actions: [functionRef: reserve], compensatedBy: Release, transition: Hold }
  - { name: Hold, type: event, onEvents: [eventRefs: [Withdrawn]], end: { compensate: true } }
  - { name: Release, type: operation, usedForCompensation: true, actions: [functionRef: release] }
