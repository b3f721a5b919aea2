def handler(ctx):
    print("putting the", ctx.data["sku"], "back")
    return {"data": {"stock": "released"}}
