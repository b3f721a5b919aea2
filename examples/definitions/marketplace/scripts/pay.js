// A script may run twice. The key is the same each time, so a provider that is given it charges once.
module.exports = async ({ data, idempotencyKey }) => {
  console.log(`charging ${data.cents} cents`);
  return { data: { reference: idempotencyKey, cents: data.cents } };
};
