from osdc_smoke import assert_deployed


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_gp3_is_the_only_default_storage_class(all_storageclasses):
    classes = all_storageclasses["items"]
    default = "storageclass.kubernetes.io/is-default-class"
    defaults = [each["metadata"] for each in classes if each["metadata"].get("annotations", {}).get(default) == "true"]
    assert [each["name"] for each in defaults] == ["gp3"]
