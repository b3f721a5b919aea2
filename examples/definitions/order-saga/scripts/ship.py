def handler(ctx):
    if ctx.data["country"] == "AQ":
        return {"error": {"code": "undeliverable", "message": "no carrier goes to Antarctica"}}
    return {"data": {"status": "shipped"}}
