id: trip
states: [{ name: Nothing, type: inject, data: {}, end: true }]
