module.exports = async ({ data }) => {
  if (!data.items?.length) return { error: { code: "empty", message: "the order has no items" } };
  const total = data.items.reduce((sum, item) => sum + item.cents * item.count, 0);
  return { data: { status: "placed", total } };
};
