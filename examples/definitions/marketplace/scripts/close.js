module.exports = async ({ data }) => {
  console.log(`paying the seller for payment ${data.payment.reference}`);
  return { data: { status: "closed" } };
};
