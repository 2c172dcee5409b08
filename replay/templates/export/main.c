/* Runs {{ self::comment(reproducer.title) }} from recorded inputs, and checks the results.
 *
{%- for device in reproducer.devices %}
 * Recorded on {{ self::comment(device) }}.
{%- endfor %}
{%- for note in reproducer.notes %}
 * Note: {{ self::comment(note) }}.
{%- endfor %}
 *
 *     {{ self::COMMAND }} [--device INDEX|NAME] [--ulp N]
 */
#include "support.h"

int main(int argc, char **argv) {
    start(argc, argv, {{ self::string(device) }});
{%- for line in lines %}
{% if !line.is_empty() %}    {{ line }}{% endif %}
{%- endfor %}

    return finish();
}
