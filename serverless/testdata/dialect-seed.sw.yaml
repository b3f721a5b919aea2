# A seed for FuzzLoad, with the parts of SonataFlow's dialect that the scenarios lack.
id: w
extensions:
  - {extensionid: workflow-uri-definitions, definitions: {bank: "classpath:specs/bank.yaml"}}
  - {extensionid: workflow-output-schema, outputSchema: {schema: {$ref: "#/$defs/a", $defs: {a: {type: object}}}}}
  - {extensionid: unknown}
dataInputSchema: {schema: {$id: in.json, properties: {a: {$ref: "in.json#/properties/b"}, b: {enum: [+.5]}}}}
auth:
  - name: token
    scheme: oauth2
    properties: {authority: "https://id.example", grantType: clientCredentials, clientId: c, clientSecret: $SECRET.client}
functions: [{name: pay, operation: "bank#pay", authRef: token}]
events: [{name: Paid, type: paid}]
errors: [{name: Late, code: TimedOut}]
states:
  - name: Each
    type: foreach
    inputCollection: .orders
    iterationParam: item
    actions:
      - functionRef: pay
      - functionRef: {refName: pay, arguments: {to: $item.to, key: $SECRET.key, last: $WORKFLOW.prevActionResult, note: "5\u00a0€ “off”"}}
    transition: Some
  - {name: Some, type: parallel, completionType: atLeast, numCompleted: "${ .n }", branches: [actions: [subFlowRef: w]], transition: Wait}
  - name: Wait
    type: callback
    action: {functionRef: pay}
    eventRef: Paid
    timeouts: {eventTimeout: PT1S}
    onErrors: [{errorRef: Late, transition: Each}]
    transition: Choose
  - {name: Choose, type: switch, dataConditions: [{condition: .a, transition: Choose}, {condition: .b, end: true}]}
