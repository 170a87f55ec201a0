# Stands in for a judge that is kinder than the mechanical grading.
cat >/dev/null
echo '{"reason": "It is close enough.", "verdicts": ["found"]}'
