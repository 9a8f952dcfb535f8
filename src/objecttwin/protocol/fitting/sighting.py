class Sighting:
    def __init__(self, instance):
        self.instance = instance
