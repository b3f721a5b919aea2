# saga run flaky/quote.sw.yaml --scripts script=. --input '{"failures": 2}'
id: quote
name: An exchange rate from a service that is often busy
specVersion: "0.8"
functions:
  - { name: fetchRate, operation: "script://flaky#fetch-rate" }
errors:
  - { name: Busy, code: "503" }
retries:
  - { name: patiently, maxAttempts: 4, delay: PT0.2S, multiplier: 2 }
states:
  - name: Fetch
    type: operation
    actions:
      - functionRef: fetchRate
        retryRef: patiently
        retryableErrors: [Busy]
    timeouts:
      actionExecTimeout: PT30S
    onErrors:
      - errorRef: Busy
        transition: UseYesterdays
    end: true
  - name: UseYesterdays
    type: inject
    data: { rate: 1.07, stale: true }
    end: true
