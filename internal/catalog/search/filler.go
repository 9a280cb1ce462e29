package search

import "strings"

// fillers are the closed word classes of English, and the ways in which a request begins.
// "All", "up", "down", "off", "out" and "not" are left out: in the names of tools they carry the meaning.
var fillers = setOf(
	"a an the this that these those some any each every either neither both such other another own same much many more most few",
	"i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers herself",
	"it its itself they them their theirs themselves something anything someone anyone",
	"what which who whom whose when where why how whether",
	"am is are was were be been being have has had having do does did doing will would shall should can could may might must",
	"s t d ll m re ve don doesn didn isn aren wasn weren hasn haven couldn wouldn shouldn", // what an apostrophe leaves
	"about above across after against along among around as at before behind below between by during for from in into of on onto",
	"over per through to toward towards under until upon via with within without",
	"and or but nor so if then than because while although though also too very just only again here there really",
	"please kindly hello hi hey thanks need needs want wants like help let",
	"tell know give provide assist able possible try trying looking wondering interested",
)

func setOf(lists ...string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(strings.Join(lists, " ")) {
		set[w] = true
	}
	return set
}

// isFiller reports whether a word says too little to make a match by itself.
func isFiller(text string) bool { return fillers[text] }
