// Package sqlshape takes the values and comments out of SQL.
package sqlshape

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/DataDog/go-sqllexer"
)

const (
	// A longer shape loses its list of columns, so that its table shows in a headline.
	shortShapeRunes = 100
	maxShapeRunes   = 200

	value   = "\x00" // stands for any value until they are numbered. No statement can hold it.
	omitted = "…"
)

var (
	// In these statements a bare word is a keyword or a name. In others, such as SET, it may be a value.
	shownWhole = regexp.MustCompile(`(?i)^(SELECT|INSERT|UPDATE|DELETE|MERGE|(REPLACE|UPSERT) INTO|WITH|VALUES|TABLE|CALL|COPY|DECLARE|FETCH|EXPLAIN|LOCK|` +
		`TRUNCATE|REFRESH|VACUUM|ANALYZE|REINDEX|CLUSTER|DROP|autovacuum|(ALTER|CREATE) (TABLE|INDEX|UNIQUE|TRIGGER|MATERIALIZED))\b`)
	firstKeyword = regexp.MustCompile(`(?i)^(ALTER|CREATE|BEGIN|START|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|PREPARE|EXECUTE|DEALLOCATE|` +
		`DISCARD|DO|SET|RESET|SHOW|GRANT|REVOKE|COMMENT|NOTIFY|LISTEN|CHECKPOINT|CLOSE|MOVE)\b`)

	plainName     = regexp.MustCompile(`^(("[^"]*"|\x60[^\x60]*\x60|\[[\pL\d_ ]*\]|[\pL_][\pL\d_]*)(\.|$))+$`)
	plainOperator = regexp.MustCompile(`^[-+*/<>=~!@#%^&|?:(),;.\[\]]+$`)
	operandEnd    = regexp.MustCompile(`[\w")\]\x00]`)

	oracleQuote  = regexp.MustCompile(`(?i)\bn?q$`) // q'[it's]' is one string
	placeholder  = regexp.MustCompile(`\?|%s\b|%\(\w+\)s|([^:]):(\w+|\x00)`)
	stringPrefix = regexp.MustCompile(`(?i)\b([EBXN]|U&)\x00`)
	valueList    = regexp.MustCompile(`(?i)([(\[]) ?(\x00|NULL|DEFAULT)(::\w+)?( ?, ?(\x00|NULL|DEFAULT)(::\w+)?)*( ?[)\]]|[ ,]*$)`)
	rowList      = regexp.MustCompile(`(?i)\b(VALUES ?\((?:[^()]|\([^()]*\))*\))( ?, ?\(([^()]|\([^()]*\))*(\)|(\([^()]*)?$))+`)
	columnList   = regexp.MustCompile(`(?i)^(SELECT) .{30,}? (FROM)\b`)
)

// A Shape is a statement with no value and no comment in it. It is empty if nothing can safely be shown.
type Shape string

// Of reads a statement as a PostgreSQL server has it.
func Of(query string) Shape { return dialect{dbms: sqllexer.DBMSPostgres}.shape(query) }

func (d dialect) shape(query string) Shape {
	var shown []string
	for _, statement := range d.statementsOf(query) {
		if d.fromDriver {
			statement = placeholder.ReplaceAllString(statement, "$1"+value)
		}
		if statement = strings.TrimSpace(statement); !shownWhole.MatchString(strings.TrimLeft(statement, "( ")) {
			statement = firstKeyword.FindString(statement)
		}
		statement = stringPrefix.ReplaceAllString(statement, value)
		statement = valueList.ReplaceAllStringFunc(statement, func(list string) string {
			return list[:1] + omitted + map[byte]string{'(': ")", '[': "]"}[list[0]]
		})
		if statement != "" {
			shown = append(shown, rowList.ReplaceAllString(statement, "$1"))
		}
	}
	return Shape(strings.Join(slices.Compact(shown), "; "))
}

// statementsOf ends at the first token that the server may read otherwise than the lexer does, since what follows could be inside a string.
func (d dialect) statementsOf(query string) (statements []string) {
	var text []byte
	lexer := sqllexer.New(query, sqllexer.WithDBMS(d.dbms))
	for token := lexer.Scan(); token.Type != sqllexer.EOF; token = lexer.Scan() {
		shown, sure := d.show(token)
		query = strings.TrimPrefix(query, token.Value)
		switch {
		case d.isName(text, token.Value, query):
			text = append(text, token.Value...)
		case d.inlinesRows && strings.EqualFold(token.Value, "FORMAT"):
			return append(statements, string(text)+token.Value+" "+omitted)
		case !sure, token.Type == sqllexer.STRING && oracleQuote.Match(text[max(len(text)-len(" nq"), 0):]):
			return append(statements, string(text)+omitted)
		case token.Type == sqllexer.NUMBER && strings.ContainsAny(token.Value[:1], "+-") && operandEnd.Match(text[max(len(text)-1, 0):]):
			text = append(text, token.Value[:1]+shown...) // the lexer takes the minus of qty-1 for a sign
		case shown == ";":
			statements, text = append(statements, string(text)), nil
		case shown != " " || (len(text) > 0 && text[len(text)-1] != ' '):
			text = append(text, shown...)
		}
	}
	return append(statements, string(text))
}

func (d dialect) show(token *sqllexer.Token) (shown string, sure bool) {
	text := token.Value
	switch token.Type {
	case sqllexer.SPACE:
		return " ", true
	case sqllexer.COMMENT: // a carriage return ends it too
		return " ", !strings.Contains(strings.TrimRight(text, "\r"), "\r") && (d.dbms != sqllexer.DBMSMySQL || !strings.ContainsAny(text, `'"`)) // to MySQL, --'a' is a sum
	case sqllexer.MULTILINE_COMMENT: // they nest
		return " ", !strings.Contains(text[2:], "/*")
	case sqllexer.STRING: // whether a backslash escapes a quote depends on the session's settings
		return value, !strings.Contains(text, `\`+text[:1])
	case sqllexer.INCOMPLETE_STRING, sqllexer.DOLLAR_QUOTED_STRING, sqllexer.DOLLAR_QUOTED_FUNCTION,
		sqllexer.NUMBER, sqllexer.BOOLEAN, sqllexer.POSITIONAL_PARAMETER:
		return value, true
	case sqllexer.BIND_PARAMETER:
		return value, d.fromDriver
	}
	if d.quotesEither && strings.Contains(text, `"`) {
		return value, plainName.MatchString(text) && !strings.Contains(text, `\`)
	}
	if plainName.MatchString(text) {
		return text, !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") // which the lexer misses before an operator
	}
	return text, plainOperator.MatchString(text) && !strings.Contains(text, "--") && !strings.Contains(text, "/*")
}

// String numbers the values as pg_stat_statements does, and is of bounded length. It never ends as a prefix of keys would.
func (s Shape) String() string {
	text := string(s)
	if len([]rune(text)) > shortShapeRunes {
		text = columnList.ReplaceAllString(text, "$1 "+omitted+" $2")
	}
	var numbered strings.Builder
	for i, part := range strings.Split(text, value) {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	runes := []rune(numbered.String())
	if len(runes) > maxShapeRunes || (len(runes) > 0 && strings.ContainsRune(":/#|?}", runes[len(runes)-1])) {
		return string(runes[:min(len(runes), maxShapeRunes-1)]) + omitted
	}
	return string(runes)
}
