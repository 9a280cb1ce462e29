package search_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

type index = search.Index[string, string]

func newIndex() *index { return search.New[string](strings.Compare) }

// indexOf stores each document under its place in the list: "0", "1" and so on.
func indexOf(docs ...search.Document) *index {
	ix := newIndex()
	for i, d := range docs {
		key := fmt.Sprint(i)
		if d.ID == "" {
			d.ID = "id" + key
		}
		ix.Put(key, d, search.Views{true}, key)
	}
	return ix
}

func top(ix *index, text string, limit int) []string {
	best, _ := ix.Search(search.Request[string]{Text: text, Limit: limit})
	return keysOf(best)
}

func keysOf(matches []search.Match[string]) (keys []string) {
	for _, m := range matches {
		keys = append(keys, m.Value)
	}
	return keys
}

func TestWhatMatches(t *testing.T) {
	for _, tc := range []struct {
		text      string
		hit, miss []string
	}{
		{"get_weather", []string{"weather", "getWeather", "GET-WEATHER", "weather get", "wea"}, []string{"ather", "wea "}},
		{"getWeather", []string{"weather", "get_weather", "getweather", "GETWEATHER"}, nil},
		{"HTTPServer for GitHub", []string{"http ", "server", "github", "GITHUB"}, nil},
		{"listAPIs", []string{"api ", "APIs"}, []string{"is "}},
		{"Merges PDFs and queries", []string{"pdf ", "query ", "merging"}, nil},
		{"one PDF, one city", []string{"PDFs", "cities"}, nil},
		{"generation", []string{"generati"}, nil},
		{"Café in Łódź, Straße", []string{"cafe ", "CAFÉS", "cafe\u0301", "lodz", "STRASSE"}, nil},
		{"resume", []string{"résumé", "ｒｅｓｕｍｅ", "re\u00adsume"}, nil},
		{"ΟΔΟΣ Погода", []string{"οδός", "погода"}, nil},
		{"查询北京的天气预报API", []string{"天气", "气", "明天北京下雨吗", "api"}, []string{"气天", "猫"}},
		{"東京のガイドを取得します", []string{"ガイド", "ｶﾞｲﾄﾞ", "取得"}, []string{"カイト"}},
		{"서울의 날씨를 알려줍니다", []string{"날씨", "서울", "날"}, []string{"나"}},
		{"ตรวจสอบสภาพอากาศวันนี้", []string{"อากาศ"}, nil},
		{"ﬁnd ㍿ ½ ทำน้ำดำ", []string{"find ", "会社", "2", "ดำ"}, nil},
		{"rain ☔", []string{"☔", "☔\ufe0f"}, []string{"☀"}},
		{"+", []string{"+"}, []string{"-"}},
		{"the list of things", []string{"the things"}, []string{"the weather", "of mice", "I need to know which of them can fly"}},
		{"taxes in the US", []string{"US", "postage in the US"}, []string{"tell us", "TELL US"}},
		{"generate a histogram", []string{"genrate", "histgram", "hsitogram", "istogram", "histograam", "hisrogram", "genrating"}, []string{"hstgram"}},
		{"mail Погода", []string{"mial", "погда"}, []string{"mall", "mil "}},
		{"weather", []string{"-weather", "NOT weather", `name:"weather`, "(weather^2"}, []string{"*", "w*r", "/.*/", "\xff", ""}},
	} {
		for field, d := range map[string]search.Document{
			"id": {ID: tc.text}, "name": {Name: tc.text}, "tags": {Tags: []string{"x", tc.text}}, "description": {Description: tc.text},
			"keywords": {Keywords: tc.text},
		} {
			ix := indexOf(d)
			for _, text := range slices.Concat(tc.hit, tc.miss) {
				if got, want := len(top(ix, text, 0)) == 1, slices.Contains(tc.hit, text); got != want {
					t.Errorf("%q matches the %s %q: %v, want %v", text, field, tc.text, got, want)
				}
			}
		}
	}
}

// In each case the last document must rank first, although a tie would put it last.
func TestWhatRanksFirst(t *testing.T) {
	type docs = []search.Document
	long := strings.Repeat("lorem ipsum ", 200)
	for name, tc := range map[string]struct {
		text string
		docs docs
	}{
		"the exact name":                {"Weather", docs{{Name: "weather weather", Description: "weather", Tags: []string{"weather"}}, {Name: "weather", Description: long}}},
		"the name as written":           {"get_user", docs{{Name: "getUser", Description: "get user"}, {Name: "get_user"}}},
		"its very punctuation":          {"C#", docs{{Name: "C++", Description: "c"}, {Name: "C#"}}},
		"the exact id":                  {"acme/mail", docs{{Name: "acme mail"}, {ID: "acme/mail"}}},
		"the name in its order":         {"word to pdf", docs{{Name: "pdf_to_word", Description: "word pdf"}, {Name: "word_to_pdf"}}},
		"the name in any order":         {"table list", docs{{Name: "list table rows", Description: "table list"}, {Name: "list_tables"}}},
		"a word in the name":            {"mail", docs{{Name: "send it", Description: "by mail"}, {Name: "send mail", Description: "by post"}}},
		"the rarer word":                {"get tides", docs{{Description: "get a"}, {Description: "get b"}, {Description: "tides c"}}},
		"the shorter text":              {"tides", docs{{Description: "tides " + long}, {Description: "tides now"}}},
		"all the words":                 {"red fox", docs{{Name: "fox"}, {Name: "red"}, {Description: "the red and quick fox"}}},
		"the words together":            {"red fox", docs{{Name: "fox hunt", Description: "red", Tags: []string{"fox"}}, {Description: "a fox that is red"}}},
		"the form asked for":            {"deleted files", docs{{Description: "delete files"}, {Description: "list a deleted file"}}},
		"a mistyped name":               {"sned mail", docs{{Name: "read mail"}, {Name: "send mail"}}},
		"a short mistyped word":         {"gte mail", docs{{Name: "read mail"}, {Name: "get mail"}}},
		"the id before the name":        {"mail", docs{{Name: "mail"}, {ID: "mail"}}},
		"a description before keywords": {"tides", docs{{Description: "sea", Keywords: "tides"}, {Description: "tides", Keywords: "sea"}}},
		"filler that tells two apart":   {"please turn on my lamp", docs{{Name: "turn_over"}, {Name: "turn_on"}}},
		"the whole word":                {"car", docs{{Name: "cargo", Description: "cart card"}, {Description: "car " + long}}},
	} {
		t.Run(name, func(t *testing.T) {
			got := top(indexOf(tc.docs...), tc.text, 0)
			if len(got) != len(tc.docs) || got[0] != fmt.Sprint(len(tc.docs)-1) {
				t.Errorf("got %v, want all, with the last first", got)
			}
		})
	}
}

func TestFillerFindsOnlyWhatItNames(t *testing.T) {
	ix := indexOf(
		search.Document{Name: "who", Description: "Lists users"},
		search.Document{Name: "To Do", Description: "Keeps tasks"},
		search.Document{Name: "Geocode an address", Description: "Turns this address into the place where it is, for those who need to go there"},
		search.Document{Name: "canvas", Description: "What you can draw on"},
	)
	for text, want := range map[string][]string{
		"who": {"0"}, "run who for me": {"0"}, "to do": {"1"}, "add milk to my to-do": {"1"}, "an ": {"2"}, "can": {"3"},
		"the": nil, "into the": nil, "I need to convert this paragraph into French": nil, "where it is": {"2"},
	} {
		if got := top(ix, text, 0); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestAMatchStillMatchesAlone(t *testing.T) {
	const text = "alpha bravo charlie delta echoes foxtrot histgram "
	hit := search.Document{Name: "histogram"}
	if among, alone := top(indexOf(hit, search.Document{Description: text[:40]}), text, 0), top(indexOf(hit), text, 0); len(among) != 2 || len(alone) != 1 {
		t.Errorf("got %v among others, and %v alone", among, alone)
	}
}

func TestAWordThatExistsIsNotCorrected(t *testing.T) {
	ix := indexOf(search.Document{Name: "chart"}, search.Document{Description: "a shopping cart"})
	if got := top(ix, "cart", 0); !slices.Equal(got, []string{"1"}) {
		t.Errorf("got %v", got)
	}
}

func TestAnIDGivesItsCopiesFirst(t *testing.T) {
	ix := indexOf(
		search.Document{Name: "tides v1", Description: "com example"},
		search.Document{ID: "com.example.tides-v1", Name: "Tides", Labels: []string{"far"}},
		search.Document{Name: "com.example.tides-v1"},
		search.Document{ID: "com.example.tides-v1", Name: "Tides"},
		search.Document{ID: "com.example.tides-v1", Name: "Tides"},
	)
	best, total := ix.Search(search.Request[string]{Text: "com.example.tides-v1", Last: "far", Limit: 4})
	if want := []string{"3", "4", "1", "2"}; !slices.Equal(keysOf(best), want) || total != 5 {
		t.Errorf("got %v of %d, want %v of 5", best, total, want)
	}
}

func TestScoresTellAMatchFromNoise(t *testing.T) {
	ix := indexOf(
		search.Document{Name: "Translate text", Description: "Translates a paragraph into French or German"},
		search.Document{Name: "Geocode", Description: "Looks up the place of an address, given as a line of text"},
	)
	for text, want := range map[string][][2]float32{
		"translate text": {{1, 1}, {0.01, 0.5}},
		"Please translate this short text of my contract into French": {{0.3, 0.9}, {0.01, 0.2}},
	} {
		best, _ := ix.Search(search.Request[string]{Text: text})
		if !slices.EqualFunc(best, want, func(m search.Match[string], within [2]float32) bool {
			return within[0] <= m.Score && m.Score <= within[1]
		}) {
			t.Errorf("%q: got %v, want scores within %v", text, best, want)
		}
	}
}

func TestMeaningAddsMatchesAndOrdersThem(t *testing.T) {
	ix := indexOf(search.Document{Name: "rain gauge"}, search.Document{Name: "rain forecast"}, search.Document{Name: "weather"}, search.Document{Name: "mail"})
	ix.Put("hidden", search.Document{Name: "umbrellas"}, search.Views{false, true}, "hidden")
	similarity := map[string]float32{"1": 0.7, "2": 0.6, "3": 0.05, "hidden": 1}
	best, _ := ix.Search(search.Request[string]{Text: "will it rain tomorrow", Similarity: func(key string) (float32, bool) {
		s, known := similarity[key]
		return s, known
	}})
	if want := []string{"1", "2", "0"}; !slices.Equal(keysOf(best), want) {
		t.Errorf("got %v, want %v", best, want)
	}
}

func TestKeywordsAreTheNewWordsThatFit(t *testing.T) {
	var k search.Keywords
	k.Add("In a city, or cityCode; CITY. Averyveryverylongwordthatdoesnotfit 天气预报城市名称", 30)
	k.Add("units", 30)
	if got, want := k.String(), "city cityCode 天气预报城"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPluralsDoNotChangeTheOrder(t *testing.T) {
	ix := indexOf(
		search.Document{Description: "one query for a box of it"}, search.Document{Description: "queries for boxes"},
		search.Document{Description: "query box"}, search.Document{Description: "all the queries for all the boxes there are"},
	)
	for _, text := range []string{"query box ", "queries boxes ", "boxes query "} {
		if got, want := top(ix, text, 0), []string{"2", "1", "0", "3"}; !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestEveryOneOfManyWordsIsFound(t *testing.T) {
	const docs = 3000
	ix := newIndex()
	for i := range docs {
		key := fmt.Sprint(i)
		ix.Put(key, search.Document{ID: key, Description: fmt.Sprintf("common w%dcopies 天%c", i, 0x6000+i)}, search.Views{true}, key)
	}
	for i := 0; i < docs; i += 2 {
		ix.Delete(fmt.Sprint(i))
	}
	for i := range docs {
		want := []string{fmt.Sprint(i)}[:i%2]
		for _, text := range []string{fmt.Sprintf("w%dcopy ", i), fmt.Sprintf("w%dc", i), fmt.Sprintf("天%c", 0x6000+i)} {
			if got := top(ix, text, 0); !slices.Equal(got, want) {
				t.Fatalf("%q: got %v, want %v", text, got, want)
			}
		}
	}
	if got := len(top(ix, "common", 0)); got != docs/2 {
		t.Errorf("the common word has %d matches, want %d", got, docs/2)
	}
}

func TestCopiesFollowTheOtherMatches(t *testing.T) {
	for name, replica := range map[string]func(int) search.Document{
		"same id": func(i int) search.Document {
			return search.Document{ID: "w", Name: "weather", Description: fmt.Sprint(i)}
		},
		"same text": func(int) search.Document { return search.Document{Name: "weather"} },
	} {
		t.Run(name, func(t *testing.T) {
			docs := []search.Document{{Description: "weather alerts"}, {Description: "the weather of last year"}}
			for i := range 300 {
				docs = append(docs, replica(i))
			}
			best, total := indexOf(docs...).Search(search.Request[string]{Text: "weather", Limit: 4})
			if want := []string{"10", "0", "1", "100"}; !slices.Equal(keysOf(best), want) || total != len(docs) {
				t.Errorf("got %v of %d, want %v of %d", best, total, want, len(docs))
			}
		})
	}
}

func phrases() *rapid.Generator[string] {
	word := rapid.SampledFrom([]string{"car", "cars", "cargo", "generate", "generation", "generati", "genrate", "who", "getMap", "map", "the", "天气", "天"})
	return rapid.Map(rapid.SliceOfN(word, 0, 4), func(words []string) string { return strings.Join(words, " ") })
}

func TestOrderDependsOnlyOnVisibleDocuments(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		worn, visible := newIndex(), map[string]search.Document{}
		for range rapid.IntRange(0, 150).Draw(t, "steps") {
			key := fmt.Sprint(rapid.IntRange(0, 40).Draw(t, "key"))
			delete(visible, key)
			if rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				worn.Delete(key)
				continue
			}
			d := search.Document{
				ID: phrases().Draw(t, "id"), Name: phrases().Draw(t, "name"), Description: phrases().Draw(t, "description"),
				Labels: rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y"}), 0, 2).Draw(t, "labels"),
			}
			views := search.Views{rapid.Bool().Draw(t, "visible"), true}
			if worn.Put(key, d, views, key); views[0] {
				visible[key] = d
			}
		}
		fresh := newIndex()
		for key, d := range visible {
			fresh.Put(key, d, search.Views{true}, key)
		}

		for range 5 {
			req := search.Request[string]{Text: phrases().Draw(t, "text")}
			req.Labels = rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "z"}), 0, 1).Draw(t, "demanded")
			want, _ := fresh.Search(req)
			req.Limit = rapid.IntRange(1, 40).Draw(t, "limit")
			got, total := worn.Search(req)
			if !slices.Equal(got, want[:min(req.Limit, len(want))]) || total != len(want) {
				t.Fatalf("got %v of %d, want the start of %v", got, total, want)
			}
		}
	})
}

func FuzzADocumentIsFoundByItsName(f *testing.F) {
	for _, seed := range []string{"getWeather", "APIs", "天气预报", "e\u0301", "\u0301", "\xff\xfe", "İß", "+ -", "the", "☔x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if strings.TrimSpace(name) == "" || len(name) > 1<<10 {
			return
		}
		ix := indexOf(search.Document{Description: name + " " + name}, search.Document{Name: name})
		if got := top(ix, name, 1); !slices.Equal(got, []string{"1"}) && !strings.EqualFold(name, "id0") {
			t.Errorf("got %v", got)
		}
	})
}

func TestSkillsThatAreNamedComeFirst(t *testing.T) {
	docs := []search.Document{
		{Name: "list_branches"}, {Name: "mergeRequest"}, {Name: "fetch"}, {Name: "Who am I", ID: "com.example.get-user-v2"},
	}
	for i := range 12 {
		text := fmt.Sprint("Can list the branches of a merge request, fetch and get a user: report ", i)
		docs = append(docs, search.Document{Name: "make_report", Description: text}, search.Document{Name: "list_branches", Description: text})
	}
	ix := indexOf(docs...)
	for text, want := range map[string][]string{
		"list_branches mergeRequest":                       {"list_branches", "mergeRequest"},
		"fetch, get_user, list_branches, mergeRequest":     {"Who am I", "fetch", "list_branches", "mergeRequest"},
		"fetch the branches and then call `mergeRequest`.": {"mergeRequest"},
	} {
		best, _ := ix.Search(search.Request[string]{Text: text, Limit: len(want)})
		var got []string
		for _, m := range best {
			i, _ := strconv.Atoi(m.Value)
			got = append(got, docs[i].Name)
			testkit.WantEqual(t, "its score is below 1", m.Score < 1, true)
		}
		testkit.WantEqual(t, text, slices.Sorted(slices.Values(got)), want)
	}
}
