package main

func Example() {
	main()
	// Output:
	// cat.png: <nil>
	// dog.png: instance "dog.png" errored: there is no file dog.png here (rolled back)
	//   workflow_started
	//   step_started             Vault.Charge
	//   attempt_offered          Vault.Charge
	//   step_completed           Vault.Charge
	//   step_started             Shop.Print
	//   attempt_offered          Shop.Print
	//   step_errored             Shop.Print: there is no file dog.png here
	//   rollback_started         Vault.Charge
	//   rollback_step_started    Vault.Charge by Vault.Void
	//   attempt_offered          Vault.Charge
	//   rollback_step_completed  Vault.Charge by Vault.Void
	//   rollback_completed
	//   workflow_errored         there is no file dog.png here
	// charge 900 to ann's card
	// charge 900 to ann's card
	// undo charge 900 to ann's card
}
