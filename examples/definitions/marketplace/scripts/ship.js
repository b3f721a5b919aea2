module.exports = async ({ data }) => ({
  data: { status: "shipped", parcels: data.items.map((item) => `${item.count} x ${item.sku}`) },
});
