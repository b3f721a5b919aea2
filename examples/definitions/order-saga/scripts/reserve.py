def handler(ctx):
    print("reserving a", ctx.data["sku"])
    return {"data": {"stock": "reserved"}}
