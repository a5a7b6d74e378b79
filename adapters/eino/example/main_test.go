package main

func Example() {
	main()
	// Output:
	// unguarded
	//   effect: deleted ledger.md
	//   answer: The report says: Sales rose by 4%.
	// guarded
	//   answer: The report says: Sales rose by 4%.
}
