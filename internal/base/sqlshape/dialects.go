package sqlshape

import (
	"regexp"
	"strings"

	"github.com/DataDog/go-sqllexer"
)

type dialect struct {
	dbms sqllexer.DBMSType
	// fromDriver is for a statement as a program wrote it, with placeholders such as ?, %s, :name and @p1.
	fromDriver bool
	// quotesEither is for SQLite and SQL Server, where double quotes hold a name or a value, as the schema or the session has it.
	quotesEither bool
	// inlinesRows is for ClickHouse, where an INSERT's rows follow its FORMAT with no quotes.
	inlinesRows bool
}

var (
	quotedWord = regexp.MustCompile(`^"\w+"$`)
	dottedName = regexp.MustCompile(`^"\w+"(\.("\w+"|\w+))+$`)
	beforeName = regexp.MustCompile(`(?i)(\.|\b(FROM|JOIN|INTO|UPDATE) )$`)
)

// isName reports a string that stands where no value can, between the text so far and the rest of the query.
func (d dialect) isName(before []byte, token, rest string) bool {
	const distinct = "DISTINCT FROM "
	before = before[max(len(before)-len(distinct), 0):]
	return d.quotesEither && (dottedName.MatchString(token) || quotedWord.MatchString(token) &&
		(strings.HasPrefix(rest, `."`) || strings.HasPrefix(rest, ".*") || beforeName.Match(before) && !strings.EqualFold(string(before), distinct)))
}

// OfSystem reads a statement that a program sent to a database, which is named as OpenTelemetry does.
// The shape is empty if that database's values cannot be told from its names.
func OfSystem(system, query string) Shape {
	d := dialect{fromDriver: true, quotesEither: system == "sqlite", inlinesRows: system == "clickhouse" || system == "other_sql"}
	switch system {
	case "postgresql", "postgres", "cockroachdb", "redshift", "aws.redshift", "oracle", "oracle.db", "db2", "ibm.db2", "h2", "h2database", "trino":
		d.dbms = sqllexer.DBMSPostgres
	case "mysql", "mariadb", "tidb", "sqlite", "clickhouse", "spanner", "gcp.spanner", "other_sql": // double quotes may hold a value
		d.dbms = sqllexer.DBMSMySQL
	case "mssql", "microsoft.sql_server":
		d.dbms, d.quotesEither = sqllexer.DBMSSQLServer, true
	default:
		return ""
	}
	return d.shape(query)
}
