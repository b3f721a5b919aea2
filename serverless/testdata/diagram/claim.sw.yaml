# An insurance claim, with branches, loops, shared error handlers and compensations.
id: claim
specVersion: '0.8'
errors: [{name: Unavailable, code: '503'}, {name: Refused, code: '422'}]
functions:
  - {name: register, operation: sysout}
  - {name: askForPapers, operation: sysout}
  - {name: checkPolicy, operation: sysout}
  - {name: tow, operation: sysout}
  - {name: writeOff, operation: sysout}
  - {name: bookGarage, operation: sysout}
  - {name: estimate, operation: sysout}
  - {name: bookSurveyor, operation: sysout}
  - {name: survey, operation: sysout}
  - {name: bookHotel, operation: sysout}
  - {name: checkProvider, operation: sysout}
  - {name: applyTariff, operation: sysout}
  - {name: medicalReview, operation: sysout}
  - {name: checkTicket, operation: sysout}
  - {name: flatRate, operation: sysout}
  - {name: investigate, operation: sysout}
  - {name: secondOpinion, operation: sysout}
  - {name: reserve, operation: sysout}
  - {name: pay, operation: sysout}
  - {name: fixAccount, operation: sysout}
  - {name: notify, operation: sysout}
  - {name: reject, operation: sysout}
  - {name: escalate, operation: sysout}
  - {name: cancelTow, operation: sysout}
  - {name: cancelGarage, operation: sysout}
  - {name: cancelSurveyor, operation: sysout}
  - {name: cancelHotel, operation: sysout}
  - {name: release, operation: sysout}
  - {name: recall, operation: sysout}
  - {name: tellBank, operation: sysout}
states:
  - {name: Register, type: operation, actions: [functionRef: register], transition: Complete}
  - name: Complete
    type: switch
    dataConditions:
      - {condition: '.missing | length > 0', transition: AskForPapers}
    defaultCondition: {transition: Kind}
  - {name: AskForPapers, type: operation, actions: [functionRef: askForPapers], transition: AwaitPapers}
  - {name: AwaitPapers, type: sleep, duration: P1D, transition: Complete}
  - name: Kind
    type: switch
    dataConditions:
      - {condition: '.kind == "car"', transition: CheckPolicy}
      - {condition: '.kind == "home"', transition: BookSurveyor}
      - {condition: '.kind == "health"', transition: CheckProvider}
      - {condition: '.kind == "travel"', transition: CheckTicket}
    defaultCondition: {transition: Reject}
  - {name: CheckPolicy, type: operation, actions: [functionRef: checkPolicy], onErrors: [{errorRef: Unavailable, transition: Escalate}], transition: Drivable}
  - name: Drivable
    type: switch
    dataConditions:
      - {condition: '.drivable', transition: BookGarage}
    defaultCondition: {transition: Tow}
  - {name: Tow, type: operation, actions: [functionRef: tow], compensatedBy: CancelTow, transition: WriteOff}
  - {name: WriteOff, type: operation, actions: [functionRef: writeOff], transition: Assess}
  - {name: BookGarage, type: operation, actions: [functionRef: bookGarage], compensatedBy: CancelGarage, transition: Estimate}
  - {name: Estimate, type: operation, actions: [functionRef: estimate], onErrors: [{errorRef: Unavailable, transition: Escalate}], transition: Assess}
  - {name: BookSurveyor, type: operation, actions: [functionRef: bookSurveyor], compensatedBy: CancelSurveyor, transition: Survey}
  - {name: Survey, type: operation, actions: [functionRef: survey], onErrors: [{errorRef: Unavailable, transition: Escalate}], transition: Habitable}
  - name: Habitable
    type: switch
    dataConditions:
      - {condition: '.habitable', transition: Assess}
    defaultCondition: {transition: BookHotel}
  - {name: BookHotel, type: operation, actions: [functionRef: bookHotel], compensatedBy: CancelHotel, transition: Assess}
  - {name: CheckProvider, type: operation, actions: [functionRef: checkProvider], transition: InNetwork}
  - name: InNetwork
    type: switch
    dataConditions:
      - {condition: '.inNetwork', transition: ApplyTariff}
      - {condition: '.emergency', transition: ApplyTariff}
    defaultCondition: {transition: MedicalReview}
  - {name: ApplyTariff, type: operation, actions: [functionRef: applyTariff], transition: Assess}
  - {name: MedicalReview, type: operation, actions: [functionRef: medicalReview], onErrors: [{errorRef: Refused, transition: Reject}], transition: Assess}
  - {name: CheckTicket, type: operation, actions: [functionRef: checkTicket], transition: Delay}
  - name: Delay
    type: switch
    dataConditions:
      - {condition: '.hours >= 3', transition: FlatRate}
    defaultCondition: {transition: Reject}
  - {name: FlatRate, type: operation, actions: [functionRef: flatRate], transition: Reserve}
  - name: Assess
    type: switch
    dataConditions:
      - {condition: '.fraudScore > 0.8', transition: Investigate}
      - {condition: '.amount > 10000', transition: SecondOpinion}
    defaultCondition: {transition: Reserve}
  - {name: Investigate, type: operation, actions: [functionRef: investigate], transition: Cleared}
  - name: Cleared
    type: switch
    dataConditions:
      - {condition: '.cleared', transition: Assess}
    defaultCondition: {transition: Reject}
  - {name: SecondOpinion, type: operation, actions: [functionRef: secondOpinion], transition: Reserve}
  - {name: Reserve, type: operation, actions: [functionRef: reserve], compensatedBy: Release, transition: Pay}
  - {name: Pay, type: operation, actions: [functionRef: pay], compensatedBy: Recall, onErrors: [{errorRef: Refused, transition: {nextState: Escalate, compensate: true}}], transition: Settled}
  - name: Settled
    type: switch
    dataConditions:
      - {condition: '.pending', transition: Settled}
      - {condition: '.bounced', transition: FixAccount}
    defaultCondition: {transition: Notify}
  - {name: FixAccount, type: operation, actions: [functionRef: fixAccount], transition: Pay}
  - {name: Notify, type: operation, actions: [functionRef: notify], end: true}
  - {name: Reject, type: operation, actions: [functionRef: reject], transition: Appeal}
  - name: Appeal
    type: switch
    dataConditions:
      - {condition: '.appealed', transition: Kind}
    defaultCondition: {end: true}
  - {name: Escalate, type: operation, actions: [functionRef: escalate], end: true}
  - {name: CancelTow, type: operation, actions: [functionRef: cancelTow], usedForCompensation: true}
  - {name: CancelGarage, type: operation, actions: [functionRef: cancelGarage], usedForCompensation: true}
  - {name: CancelSurveyor, type: operation, actions: [functionRef: cancelSurveyor], usedForCompensation: true}
  - {name: CancelHotel, type: operation, actions: [functionRef: cancelHotel], usedForCompensation: true}
  - {name: Release, type: operation, actions: [functionRef: release], usedForCompensation: true}
  - {name: Recall, type: operation, actions: [functionRef: recall], usedForCompensation: true, transition: TellBank}
  - {name: TellBank, type: operation, actions: [functionRef: tellBank], usedForCompensation: true}
