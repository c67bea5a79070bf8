# Stands in for a test runner: it writes a JUnit report, and fails if a test did.
sum=$(sh add.sh 2 3)
failure=
[ "$sum" = 5 ] || failure="<failure message=\"got $sum, want 5\"/>"

mkdir -p reports
echo "<testsuite name=\"app\" tests=\"1\"><testcase name=\"adds\">$failure</testcase></testsuite>" >reports/junit.xml
echo "2 + 3 = $sum"
[ -z "$failure" ]
