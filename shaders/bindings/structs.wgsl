{% for struct in structs %}
struct {{ struct.name }} {
{% for field, type in struct.fields %}
    {{ field }}: {{ type }},
{% endfor %}
}
{% endfor %}
