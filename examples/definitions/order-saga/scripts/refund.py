def handler(ctx):
    (charge,) = ctx.compensates.idempotency_keys
    print("refunding the charge with the key", charge)
    return {"data": {"payment": "refunded"}}
