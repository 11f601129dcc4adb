"""What the image must hold beside its programs."""

import json

from tests.external.deploy.stack import output


def test_it_reads_other_encodings(image):
    table = "response,gold\\n\\264\\360\\260\\270\\312\\307 5,5\\n"  # 答案是 in GBK.
    script = f"printf '{table}' | rollyard score - --encoding gbk"
    line = output("docker", "run", "--rm", "--network=none", image, "sh", "-c", script)
    assert json.loads(line)["reward"] == 1
