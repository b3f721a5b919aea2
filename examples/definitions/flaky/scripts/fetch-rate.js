// Fails as often as the input's "failures" says.
module.exports = async ({ data, attempt }) =>
  attempt <= data.failures ? { error: { code: 503, message: "the service is busy" } } : { data: { rate: 1.08, attempt } };
