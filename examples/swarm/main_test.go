package main

func Example() {
	main()
	// Output:
	// gamma joined beta, which joined alpha. It finds:
	//   com.example.translate-v1  api        public      from alpha
	//   org.example.atlas-v1      knowledge  public      from beta
	//   org.example.review-v1     task       restricted  from beta
	// To translate, it would call POST https://example.com/com.example.translate-v1
	// alpha's private skill never left alpha.
}
