def handler(ctx):
    if ctx.data["cents"] > 100_000:
        return {"error": {"code": "declined", "message": "the card's limit is too low"}}
    print("charging", ctx.data["cents"], "cents under the key", ctx.idempotency_key)
    return {"data": {"payment": "charged"}}
