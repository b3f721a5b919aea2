id: payout
states: [{ name: Nothing, type: inject, data: {}, end: true }]
